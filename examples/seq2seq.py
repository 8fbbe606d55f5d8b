"""Teach a GRU with attention to reverse sequences, and decode with a compiled beam search."""

import numpy as np

import cellnet as cn
from cellnet import Tensor, nn, ops

PAD, START, END, WORDS = 0, 1, 2, 10
LONGEST, WIDTH = 5, 32


def batch(count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Pad every batch to one length, since each new shape compiles."""
    sources, targets = np.full((count, LONGEST), PAD), np.full((count, LONGEST + 2), PAD)
    for source, target in zip(sources, targets, strict=True):
        words = rng.integers(END + 1, WORDS, rng.integers(1, LONGEST + 1))
        source[: len(words)], target[: len(words) + 2] = words, [START, *words[::-1], END]
    return Tensor(sources), Tensor(targets)


class Seq2Seq(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS, WIDTH, embedding_table=cn.initializers.Normal(1.0))
        self.encoder = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.decoder = nn.GRUCell(WIDTH, WIDTH)
        self.head = nn.Dense(2 * WIDTH, WORDS)

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        padding = source == PAD
        memory, state = self.encoder(self.embed(source), seq_length=(~padding).sum(1))
        return state[0], memory, padding

    def decode(
        self, state: Tensor, word: Tensor, memory: Tensor, padding: Tensor
    ) -> tuple[Tensor, Tensor]:
        state = self.decoder(self.embed(word), state)
        scores = ops.einsum("bth,bh->bt", memory, state).masked_fill(padding, -np.inf)
        context = ops.einsum("bt,bth->bh", scores.softmax(-1), memory)
        return state, self.head(ops.cat([state, context], 1))

    def construct(self, source: Tensor, target: Tensor) -> Tensor:
        """Return the loss of each target word, given the true ones before it."""
        state, *encoded = self.encode(source)
        _, logits = ops.scan(lambda s, word: self.decode(s, word, *encoded), state, target.T[:-1])
        return ops.cross_entropy(logits.permute(1, 2, 0), target[:, 1:], ignore_index=PAD)

    @cn.jit
    def beam_search(self, source: Tensor, beams: int = 3) -> Tensor:
        """Return each source's likeliest words. Every shape is fixed, so this is one loop."""
        count = len(source)
        state, *encoded = (x.repeat_interleave(beams, 0) for x in self.encode(source))

        def extend(place: Tensor, carry: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            state, words, scores = carry
            state, logits = self.decode(state, words[:, place], *encoded)
            gains, ended = ops.log_softmax(logits), (words == END).any(1)
            gains[ended], gains[ended, PAD] = -np.inf, 0
            scores, best = (scores.reshape(-1, 1) + gains).reshape(count, -1).topk(beams)
            parents = (best // WORDS + beams * ops.arange(count)[:, None]).flatten()
            words = words[parents]
            words[:, place + 1] = best.flatten() % WORDS
            return state[parents], words, scores

        words, scores = ops.full((count * beams, LONGEST + 2), PAD), ops.zeros((count, beams))
        words[:, 0], scores[:, 1:] = START, -np.inf
        _, words, _ = ops.fori_loop(0, LONGEST + 1, extend, (state, words, scores))
        return words[::beams]


def train(net: Seq2Seq, steps: int) -> list[float]:
    step = nn.TrainOneStepCell(net, nn.Adam(net.trainable_params(), 0.01))
    rng = np.random.default_rng(0)
    return [step(*batch(32, rng)).item() for _ in range(steps)]


def main() -> None:
    net = Seq2Seq()
    train(net, 400)
    cn.save_checkpoint(net, "seq2seq.safetensors")

    loaded = Seq2Seq()
    cn.load_checkpoint("seq2seq.safetensors", loaded)
    sources, targets = batch(100, np.random.default_rng(1))
    right = (loaded.beam_search(sources).asnumpy() == targets.asnumpy()).all(1)
    print(f"Reversed exactly: {right.mean():.3f}")


if __name__ == "__main__":
    cn.set_context(mode=cn.GRAPH_MODE)
    main()

"""Vocabularies and tokenizers. Use them in ``Dataset.map``, or call them on a string.

A tokenizer gives an array of strings, which is ``[""]`` for a text without tokens. With
``with_offsets`` it also gives where each token starts and ends, in bytes of UTF-8.
"""

import enum
import itertools
import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from cellnet.core.dtypes import as_dtype
from cellnet.dataset._columns import Names
from cellnet.dataset._dataset import Dataset
from cellnet.dataset._files import File, text_lines
from cellnet.dataset._rows import Array
from cellnet.dataset.transforms import BatchTransform, Transform
from cellnet.support.arguments import integer, positive_int

__all__ = [
    "BasicTokenizer",
    "BertTokenizer",
    "Lookup",
    "NormalizeForm",
    "UnicodeCharTokenizer",
    "Vocab",
    "WhitespaceTokenizer",
    "WordpieceTokenizer",
]

Token = tuple[str, int, int]
"""A token, and the bytes at which it starts and ends."""


class Vocab:
    """Words and their ids. ``special_tokens`` take the first ids, or else the last."""

    def __init__(self, word_dict: Mapping[str, int] | None = None) -> None:
        self._ids = {word: integer(self, "an id", at, 0) for word, at in (word_dict or {}).items()}
        self._words = {at: word for word, at in self._ids.items()}

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Self:
        """Take each word's id."""
        return cls(word_dict)

    @classmethod
    def from_list(
        cls,
        word_list: Sequence[str],
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number distinct words from 0."""
        special = special_tokens or ()
        words = [*special, *word_list] if special_first else [*word_list, *special]
        if repeated := [word for word, count in Counter(words).items() if count > 1]:
            raise ValueError(f"Vocab: words must be distinct, got {repeated[0]!r} again.")
        return cls({word: at for at, word in enumerate(words)})

    @classmethod
    def from_file(
        cls,
        file_path: File,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number a UTF-8 file's first ``vocab_size`` lines, each up to its first ``delimiter``."""
        limit = None if vocab_size is None else positive_int("Vocab", "vocab_size", vocab_size)
        lines = [each.rstrip("\r\n") for each in itertools.islice(text_lines(file_path), limit)]
        while lines and not lines[-1]:  # earlier empty lines count, as ids are line numbers
            lines.pop()
        if not lines:
            raise ValueError(f"Vocab: there are no words in {file_path}.")
        words = [line.partition(delimiter)[0] for line in lines] if delimiter else lines
        return cls.from_list(words, special_tokens, special_first)

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        columns: Names | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """Number the ``top_k`` commonest words with counts in ``freq_range``, ties by spelling."""
        rows = dataset.create_tuple_iterator(columns, num_epochs=1, output_numpy=True)
        counts = Counter(word for row in rows for cell in row for word in _strings("Vocab", cell))
        least, most = freq_range or (None, None)
        wanted = counts.keys() - set(special_tokens or ())
        words = [word for word in wanted if (least or 0) <= counts[word] <= (most or math.inf)]
        words.sort(key=lambda word: (-counts[word], word))
        limit = None if top_k is None else positive_int("Vocab", "top_k", top_k)
        return cls.from_list(words[:limit], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        """Return each word's id."""
        return dict(self._ids)

    def tokens_to_ids(self, tokens: Any) -> int | list[int]:
        """Return the ids, with -1 for an unknown word. A single one comes without a list."""
        ids = [self._ids.get(token, -1) for token in _strings("Vocab", tokens)]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: Any) -> str | list[str]:
        """Return the words, with "" for an unknown id. A single one comes without a list."""
        words = [self._words.get(at, "") for at in np.ravel(ids).tolist()]
        return words[0] if len(words) == 1 else words


def _strings(owner: str, value: Any) -> list[str]:
    array = np.asarray(value)
    if array.size and array.dtype.kind not in "US":
        raise TypeError(f"{owner}: needs strings, got {array.dtype}.")
    return [each.decode() if isinstance(each, bytes) else each for each in array.ravel().tolist()]


class Lookup(BatchTransform):
    """Replace words by their ids. An unknown one is ``unknown_token``, or else an error."""

    def __init__(
        self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = np.int32
    ) -> None:
        self.ids, self.data_type = vocab.vocab(), as_dtype(data_type)
        if unknown_token is not None and unknown_token not in self.ids:
            raise ValueError(f"Lookup: unknown_token {unknown_token!r} is not in the vocabulary.")
        self.unknown_id = None if unknown_token is None else self.ids[unknown_token]

    def on_batch(self, batch: Array) -> Array:
        words = _strings("Lookup", batch)
        ids = [self.ids.get(word, self.unknown_id) for word in words]
        if None in ids:
            raise ValueError(f"Lookup: {words[ids.index(None)]!r} is unknown; pass unknown_token.")
        return np.array(ids, self.data_type).reshape(batch.shape)


class _Tokenizer(Transform):
    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = with_offsets

    def __call__(self, text: Any) -> Array | tuple[Array, Array, Array]:
        found = [token for each in self._texts(text) for token in self.tokens(each)]
        tokens, starts, ends = zip(*found or [("", 0, 0)], strict=True)
        if self.with_offsets:
            return np.array(tokens), np.array(starts, np.uint32), np.array(ends, np.uint32)
        return np.array(tokens)

    def _texts(self, text: Any) -> list[str]:
        if np.ndim(text):
            raise ValueError(f"{type(self).__name__}: needs one string, got {np.shape(text)}.")
        return _strings(type(self).__name__, text)

    def tokens(self, text: str) -> Iterable[Token]:
        """Split one text."""
        raise NotImplementedError


def _placed(pieces: Iterable[str]) -> Iterator[Token]:
    """Give consecutive pieces of a text their offsets."""
    start = 0
    for piece in pieces:
        yield piece, start, (start := start + len(piece.encode()))


class UnicodeCharTokenizer(_Tokenizer):
    """Split into characters."""

    def tokens(self, text: str) -> Iterable[Token]:
        return _placed(text)


class WhitespaceTokenizer(_Tokenizer):
    """Split at white space."""

    def tokens(self, text: str) -> Iterable[Token]:
        return [token for token in _placed(re.split(r"(\s+)", text)) if token[0].strip()]


class NormalizeForm(enum.IntEnum):
    """Unicode's normal forms."""

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


_RESERVED = re.compile(r"(\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\])")
_IDEOGRAPH = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf"
    "\U0002f800-\U0002fa1f]"
)


class BasicTokenizer(_Tokenizer):
    """Split as BERT does: at white space, and around each punctuation mark and CJK ideograph.

    Control characters count as spaces. Offsets are those in the normalized text.

    Args:
        lower_case: Fold the case and strip accents and invisible marks, instead of using
            ``normalization_form``.
        keep_whitespace: Make each run of white space a token.
        normalization_form: How to normalize the text first.
        preserve_unused_token: Leave ``[CLS]``, ``[SEP]``, ``[UNK]``, ``[PAD]``, ``[MASK]`` and
            ``[unused1]`` and so on as they are.
        with_offsets: Also give offsets.
    """

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.lower_case, self.keep_whitespace = lower_case, keep_whitespace
        self.normalization_form = NormalizeForm(normalization_form)
        self.preserve_unused_token = preserve_unused_token

    def tokens(self, text: str) -> Iterable[Token]:
        pieces = []
        for at, part in enumerate(_RESERVED.split(text) if self.preserve_unused_token else [text]):
            if at % 2:
                pieces.append(part)
                continue
            for kind, run in itertools.groupby(self._normalized(part), _kind_of):
                word = "".join(run)
                pieces += list(word) if kind == "alone" else [word]
        return [token for token in _placed(pieces) if self.keep_whitespace or token[0].strip()]

    def _normalized(self, text: str) -> str:
        if self.lower_case:
            folded = unicodedata.normalize("NFD", unicodedata.normalize("NFKC", text).casefold())
            text = "".join(
                each for each in folded if unicodedata.category(each) not in ("Mn", "Cf")
            )
        elif self.normalization_form:
            form: Any = self.normalization_form.name
            text = unicodedata.normalize(form, text)
        return "".join(" " if unicodedata.category(each) in ("Cc", "Cf") else each for each in text)


def _kind_of(character: str) -> str:
    is_mark = character in string.punctuation or unicodedata.category(character)[0] == "P"
    if is_mark or _IDEOGRAPH.match(character):
        return "alone"
    return "space" if character.isspace() else "word"


class WordpieceTokenizer(_Tokenizer):
    """Split each of some words into the longest pieces in ``vocab``, from the left.

    Args:
        vocab: The pieces.
        suffix_indicator: What starts a piece that continues a word.
        max_bytes_per_token: A longer word counts as unknown.
        unknown_token: What replaces a word that cannot be split; with "" it stays.
        with_offsets: Also give offsets, within each word.
    """

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.ids, self.suffix_indicator = vocab.vocab(), suffix_indicator
        self.max_bytes_per_token = integer(self, "max_bytes_per_token", max_bytes_per_token, 0)
        self.unknown_token = unknown_token

    def _texts(self, text: Any) -> list[str]:
        return _strings(type(self).__name__, text)

    def tokens(self, text: str) -> Iterable[Token]:
        size = len(text.encode())
        unknown = [(self.unknown_token or text, 0, size)]
        if size > self.max_bytes_per_token:
            return unknown
        found: list[Token] = []
        while text:
            prefix, start = (self.suffix_indicator, found[-1][2]) if found else ("", 0)
            heads = (text[:end] for end in range(len(text), 0, -1))
            if (head := next((each for each in heads if prefix + each in self.ids), None)) is None:
                return unknown
            found.append((prefix + head, start, start + len(head.encode())))
            text = text[len(head) :]
        return found


class BertTokenizer(_Tokenizer):
    """``BasicTokenizer``, then ``WordpieceTokenizer``, with their arguments."""

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.words = BasicTokenizer(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )
        self.pieces = WordpieceTokenizer(
            vocab, suffix_indicator, max_bytes_per_token, unknown_token
        )

    def tokens(self, text: str) -> Iterable[Token]:
        return [
            (piece, at + start, at + end)
            for word, at, _ in self.words.tokens(text)
            for piece, start, end in self.pieces.tokens(word)
        ]

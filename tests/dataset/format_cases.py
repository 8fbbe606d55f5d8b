"""More programs for both dataset packages: warps, sound, text and record files."""

import json
import struct

import numpy as np
from PIL import Image

RGB = np.random.RandomState(0).randint(0, 256, (7, 10, 3)).astype(np.uint8)
SOUND = np.sin(np.arange(24.0) ** 2).reshape(2, 12)
TEXT = "Ab a中,\u00a0Àbb $x\t a\x01b ß\u200bﬁ"


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def tfrecord(**columns):
    def feature(values):
        if isinstance(values[0], bytes):
            return field(1, b"".join(field(1, each) for each in values))
        if isinstance(values[0], float):
            return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
        return field(3, field(1, bytes(values)))

    entries = [field(1, field(1, k.encode()) + field(2, feature(v))) for k, v in columns.items()]
    data = field(1, b"".join(entries))
    length = struct.pack("<Q", len(data))
    return length + masked_crc32c(length) + data + masked_crc32c(data)


def vision_cases(v, root):
    still = {"degrees": 0, "translate": [0, 0], "scale": 1.0, "shear": [0, 0]}
    mixed = {"degrees": 25, "translate": [0.13, -0.21], "scale": 1.3, "shear": [12, -17]}
    ops = {
        **{f"Affine {key}": v.Affine(**still | {key: value}) for key, value in mixed.items()},
        "Affine": v.Affine(**mixed, fill_value=(1, 2, 3)),
        "RandomAffine": v.RandomAffine((25, 25), (0.13,) * 4, (1.3, 1.3), (12, 12, 17, 17)),
        "RandomAffine along x": v.RandomAffine(0, (0.3, 0.3), shear=(12, 12)),
        "Rotate": v.Rotate(30),
        "Solarize": v.Solarize((70, 140)),
        "RandomSolarize": v.RandomSolarize((100, 100)),
        "Posterize": v.Posterize(2),
        "AdjustBrightness": v.AdjustBrightness(1.3),
        "AdjustContrast": v.AdjustContrast(0.6),
        "AdjustSaturation": v.AdjustSaturation(0.4),
        "AdjustSharpness": v.RandomAdjustSharpness(1.5, 1.0),
        "GaussianBlur": v.GaussianBlur((3, 5)),
        "ResizedCrop": v.ResizedCrop(1, 2, 4, 6, 3),
        "SlicePatches": v.SlicePatches(2, 3, fill_value=9),
        "SlicePatches drop": v.SlicePatches(2, 3, v.SliceMode.DROP),
        "RandomSelectSubpolicy": v.RandomSelectSubpolicy(
            [[(v.RandomInvert(1.0), 1), (v.Posterize(1), 0), (v.RandomAutoContrast(prob=1.0), 1)]]
        ),
    }

    def read(name, image):
        image.save(root / name)
        return [v.read_image(str(root / name), mode) for mode in v.ImageReadMode]

    return {name: lambda op=op: op(RGB) for name, op in ops.items()} | {
        "GaussianBlur floats": lambda: v.GaussianBlur(5, (0.7, 2.0))(RGB.astype(np.float32)),
        "AdjustHue, pil": lambda: v.AdjustHue(0.2)(Image.fromarray(RGB)),
        "read_image grey": lambda: read("grey.png", Image.fromarray(RGB[..., 0])),
        "read_image alpha": lambda: read("alpha.png", Image.fromarray(RGB).convert("RGBA")),
    }


def audio_cases(a):
    powers = np.abs(np.concatenate([SOUND, SOUND**9])).reshape(2, 2, 6, 2)
    slaney = a.NormType.SLANEY, a.MelType.SLANEY
    return {
        "Spectrogram": lambda: [a.Spectrogram(8)(SOUND.astype(t)) for t in ("f4", "f8", "i2")],
        "Spectrogram options": lambda: a.Spectrogram(
            9, 6, 2, 1, power=1.0, normalized=True, pad_mode=a.BorderType.EDGE
        )(SOUND),
        "Spectrogram complex": lambda: a.Spectrogram(6, power=0.0, center=False)(SOUND),
        "Spectrogram twosided": lambda: a.Spectrogram(5, onesided=False)(SOUND[0]),
        "Spectrogram windows": lambda: [a.Spectrogram(6, window=w)(SOUND[0]) for w in a.WindowType],
        "MelScale": lambda: a.MelScale(3, n_stft=6)(powers),
        "MelScale Slaney": lambda: a.MelScale(3, 4000, 300.0, 1900.0, 6, *slaney)(powers),
        "AmplitudeToDB": lambda: a.AmplitudeToDB(top_db=6.0)(powers),
        "AmplitudeToDB magnitude": lambda: a.AmplitudeToDB(a.ScaleType.MAGNITUDE, 2.0)(powers),
    }


def text_cases(ds, root):
    t = ds.text
    words = t.Vocab.from_list(["a", "b", "##b", "中"], ["[UNK]", "[CLS]"])
    counted = ds.NumpySlicesDataset({"t": [["b", "a", "c"], ["c", "b", "c"], ["z", "d", "c"]]})
    (root / "vocab.txt").write_text("a,1\nb,2\n c \nd\n")
    options = {
        "plain": {},
        "spaces": {"keep_whitespace": True},
        "split": {"preserve_unused_token": False},
        "NFKD": {"normalization_form": t.NormalizeForm.NFKD},
    }
    return {
        f"BasicTokenizer {name}": lambda each=each: t.BasicTokenizer(**each, with_offsets=True)(
            f"[CLS]{TEXT} [unused12]"
        )
        for name, each in options.items()
    } | {
        "Vocab": lambda: [
            sorted(each.vocab().items())
            for each in (
                words,
                t.Vocab.from_file(str(root / "vocab.txt"), ",", 3, ["<p>"], False),
                t.Vocab.from_dataset(counted, None, (1, 3), 3, ["p"]),
            )
        ],
        "tokens_to_ids": lambda: [words.tokens_to_ids(each) for each in (["a", "z"], ["a"], "b")],
        "ids_to_tokens": lambda: [words.ids_to_tokens(each) for each in ([1, 99], 1)],
        "Lookup": lambda: [t.Lookup(words, "[UNK]")(each) for each in (["a", "z"], "b")],
        "UnicodeCharTokenizer": lambda: t.UnicodeCharTokenizer(True)("a中 b"),
        "WhitespaceTokenizer": lambda: [t.WhitespaceTokenizer(True)(each) for each in (TEXT, " ")],
        "WordpieceTokenizer": lambda: t.WordpieceTokenizer(words, "##", 3, "", True)(
            ["abb", "zz", "b"]
        ),
        "BertTokenizer": lambda: t.BertTokenizer(words, lower_case=True, with_offsets=True)(TEXT),
    }


def file_cases(ds, root, rows):
    def written(name, content):
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(root / name)

    columns = {
        "z": {"type": "int32", "rank": 0},
        "f": {"type": "float32", "rank": 2, "shape": [2, -1]},
        "m": {"type": "string", "rank": 1},
    }
    schema = written("schema.json", json.dumps({"numRows": 1, "columns": columns}))
    examples = [tfrecord(z=[n], f=[1.0, 2.0, 3.0, 4.5], m=[b"a", b"bc"]) for n in range(2)]
    records = written("a.tfrecord", b"".join(examples))
    table = written("a.csv", 'x,y,z\n1,2.5,"a,""b"\n\n3,4,c\n')
    lines = written("a.txt", "one two\n\n 中\n")
    sources = {
        "TextFileDataset": lambda: ds.TextFileDataset(lines, shuffle=False),
        "CSVDataset": lambda: ds.CSVDataset(table, shuffle=False),
        "CSVDataset types": lambda: ds.CSVDataset(table, ",", [0, 0.0, ""], shuffle=False),
        "CSVDataset names": lambda: ds.CSVDataset(table, ",", None, list("cba"), shuffle=False),
        "TFRecordDataset": lambda: ds.TFRecordDataset(records, shuffle=False),
        "TFRecordDataset schema": lambda: ds.TFRecordDataset(records, schema, shuffle=False),
        "TFRecordDataset columns": lambda: ds.TFRecordDataset(
            [str(root / "*.tfrecord")], None, ["z", "f"], shuffle=ds.Shuffle.FILES
        ),
    }
    return {name: lambda make=make: rows(make()) for name, make in sources.items()}

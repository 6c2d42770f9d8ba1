"""Mutations. Each takes a `random.Random` and bytes, and knows one format's structure."""

import gzip
import io
import json
import re
import zipfile

import numpy as np
import onnx

from covey.client.standalone.framing import join, split

EDGES = [0, 1, 2, 3, 127, 255, 256, 1 << 14, 1 << 16, 1 << 24, 1 << 29, (1 << 31) - 1, 1 << 32]
NUMBERS = [*EDGES, -1, -2, (1 << 63) - 1]
ODD_JSON = [
    *NUMBERS,
    *(10**30, 10**400, 0.5, 1e308, 5e-324, float("nan"), float("inf"), None, True),
    *("", "x", "\ud800", "\x1b[2J", [], {}, [[]], [0], [1] * 80),
]
ODD_CELLS = [
    *("", " ", "NA", "nan", "-inf", "1e999", "1e39", "9" * 400, "1,234", "1.234", "1 234,5", "-"),
    *("e5", "1_0", "\u0663", "\u00b2", "yes", "x", "id", '"', '"a\nb"', "\0", "\x1b[2J", "\ufeff"),
    *("\r", "\n", ";", "\t", ",,,", "w" * 5000, "w" * 200_000),
]
ODD_DATES = [
    *("0000-00-00", "0001-01-01", "9999-12-31", "2021-02-30", "1/2/03", "31.12.2020", "44197"),
    *("2021-01-01T10:00+02:00", "2021-01-01 25:61", "20210101", "2021-01", "Jan 5, 2021", "10:30"),
    *("<5", "5 mg", "12%", "$3", "(4)", "-99", "Yes ", "TRUE", "=1+1", "#N/A", "age", "total"),
]
ODD_TOML = [
    *map(str, NUMBERS),
    *("9" * 400, "9" * 5000, "0x" + "f" * 5000, "0.5", "1e308", "nan", "-inf", "true"),
    *("1979-05-27", "07:32:00", "[]", "[[]]", "[1, 2]", '["x"]', "{}", "{ a = 1 }", "[" * 100_000),
    *('""', '"x"', '"http://["', '"a:99999"', r'"\u0000"', r'"\u001b[2J"', f'"{"w" * 5000}"'),
]


def of_bytes(rng, data):
    """Half of the places are near the start, where headers lie."""
    at = rng.randrange(min(len(data), rng.choice([128, len(data)])) or 1)
    width = rng.choice([1, 2, 4, 8])
    number = rng.choice(NUMBERS) % (1 << 8 * width)
    word, aligned = number.to_bytes(width, rng.choice(["big", "little"])), at & -min(width, 4)
    flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
    return rng.choice(
        [
            data[:at] + flipped + data[at + 1 :],
            data[:at] + flipped + data[at + 1 :],
            data[:at] + word + data[at + width :],
            data[:aligned] + word + data[aligned + width :],
            data[:at] + rng.randbytes(width) + data[at:],
            data[:at] + data[at + width :],
            data[:at],
            data + word,
        ]
    )


def either(*mutations):
    return lambda rng, data: rng.choice(mutations)(rng, data)


def of_json(rng, data):
    """In the form that commitments require, so that the change gets past that check."""
    changed = _of_tree(rng, json.loads(data))
    return json.dumps(changed, sort_keys=True, separators=(",", ":")).encode()


def _of_tree(rng, tree):
    if not (tree and isinstance(tree, dict | list)) or rng.random() < 0.05:
        return rng.choice(NUMBERS if isinstance(tree, int) and rng.random() < 0.7 else ODD_JSON)
    key, draw = rng.choice(list(tree if isinstance(tree, dict) else range(len(tree)))), rng.random()
    if draw < 0.05:
        del tree[key]
    elif draw < 0.1 and isinstance(tree, list):
        tree.insert(key, tree[key])
    else:
        tree[key] = _of_tree(rng, tree[key])
    return tree


def of_cells(rng, data, odd=ODD_CELLS):
    """One to three cells. The header is drawn as often as all other rows together."""
    rows = [line.split(",") for line in data.decode().splitlines()]
    for _ in range(rng.randint(1, 3)):
        row = rng.choice([rows[0], rng.choice(rows)])
        row[rng.randrange(len(row))] = rng.choice(odd)
    return "\n".join(map(rng.choice(",,;\t").join, rows)).encode()


def of_column(rng, data):
    """A column gets one to three odd cells throughout, or from some row on."""
    rows = [line.split(",") for line in data.decode().splitlines()]
    at, odd = rng.randrange(len(rows[0])), rng.sample(ODD_DATES + ODD_CELLS[:-2], rng.randint(1, 3))
    for row in rows[rng.choice([1, rng.randrange(len(rows))]) :]:
        row[at] = rng.choice(odd)
    return "\n".join(map(",".join, rows)).encode()


def of_rows(rng, data):
    """Rows go, come twice, or get a title or a blank line among them."""
    rows = data.splitlines()
    start, end = sorted(rng.choices(range(len(rows) + 1), k=2))
    odd = rng.choice([b"", b"sep=;", b"A title", b",,,,,", b'"', rows[0], rows[-1] + b",1"])
    rows[start : rng.choice([start, end])] = rng.choice([[], [odd], rows[start:end]])
    text = rng.choice([b"\n", b"\n", b"\r\n", b"\r"]).join(rows)
    return text if rng.random() < 0.8 else text.decode().encode(rng.choice(["utf-16", "utf-8-sig"]))


def of_xml(rng, data):
    """One attribute's value, or one element's text."""
    found = rng.choice(list(re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', data)))
    odd = rng.choice([rng.choice(NUMBERS), rng.choice(ODD_CELLS), *"bdens", "XFD1048576", "A0"])
    return data[: found.start()] + str(odd).encode() + data[found.end() :]


def of_toml_line(rng, data):
    """Gives one key, commented out or not, another value or another name."""
    text = data.decode()
    line = rng.choice(list(re.finditer(r"^(?:# )?(\w+) = (.*)", text, re.MULTILINE)))
    odd = rng.choice(ODD_TOML)
    key, value = (odd, line[2]) if rng.random() < 0.15 else (line[1], odd)
    return f"{text[: line.start()]}{key} = {value}{text[line.end() :]}".encode()


def after(header_size, mutation):
    return lambda rng, data: data[:header_size] + mutation(rng, data[header_size:])


def of_shape(rng, data):
    """The same numbers with others among them."""
    shape = json.loads(data) + rng.choice([[1], [1] * 70, [-1, -1], [rng.choice(ODD_JSON)]])
    return json.dumps(rng.sample(shape, len(shape))).encode()


def of_field(index, count, mutation):
    """One field of a proof or an opening. The lengths stay true."""

    def mutate(rng, data):
        fields = split(data, count)
        fields[index] = mutation(rng, fields[index])
        return join(fields)

    return mutate


def of_gzipped(rng, data):
    return gzip.compress(of_bytes(rng, gzip.decompress(data)))


def of_zip_directory(rng, data):
    return after(data.index(b"PK\1\2"), of_bytes)(rng, data)


def of_zip_member(rng, data, mutation=None, named=""):
    """Under a true checksum. Without a `mutation`, the member is an array."""
    packed, mutation = io.BytesIO(), mutation or either(of_bytes, _of_npy_header)
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w") as new:
        chosen = rng.choice([name for name in old.namelist() if named in name])
        for name in old.namelist():
            content = old.read(name)
            changed = mutation(rng, content) if name == chosen else content
            new.writestr(name, changed, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))
    return packed.getvalue()


def _of_npy_header(rng, data):
    body = data[data.index(b"\n") + 1 :]
    kinds = ["<f4", ">f8", "<f2", "|u1", "|b1", "<c8", "<U1", "<U0", "|S8", "|V8", "|O", "<M8[s]"]
    kind = rng.choice([*kinds, [("a", "<i8")]])
    sizes = [len(body) // width for width in (1, 2, 4, 8)]
    odd = tuple(rng.choices(NUMBERS, k=rng.randrange(4)))
    shape = rng.choice([odd, (rng.choice(sizes),), (4, rng.choice(sizes) // 4)])
    header = repr({"descr": kind, "fortran_order": rng.random() < 0.2, "shape": shape}).encode()
    body = rng.choice([body, rng.randbytes(len(body))])
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + body


def of_safetensors_header(rng, data):
    end = 8 + int.from_bytes(data[:8], "little")
    header = of_json(rng, data[8:end])
    kind = rng.choice([b"F32", b"F32", b"I32", b"U32", b"F64", b"C64", b"F4", b"BOOL"])
    header = header.replace(b"F32", kind, 1)
    return len(header).to_bytes(8, "little") + header + data[end:]


def of_onnx_graph(rng, data):
    model = onnx.ModelProto.FromString(data)
    graph, number = model.graph, rng.choice([*NUMBERS, 1, 2, 3, 4])
    node = rng.choice([node for node in graph.node if node.input])
    tensor = rng.choice(graph.initializer)
    match rng.randrange(6):
        case 0:
            node.op_type = rng.choice([schema.name for schema in onnx.defs.get_all_schemas()])
        case 1:
            names = ["", "x", *(other.output[0] for other in graph.node), tensor.name]
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        case 2:
            known = onnx.defs.get_schema(node.op_type, node.domain).attributes
            name = rng.choice(list(known) or ["axis"])
            value = rng.choice([number, [number], [1, number], [number] * 4, "SAME_UPPER", 0.5])
            node.attribute.append(onnx.helper.make_attribute(name, value))
        case 3:
            tensor.dims[:] = rng.sample([*tensor.dims, 1], rng.randint(1, len(tensor.dims) + 1))
        case 4:
            rng.choice(graph.input[0].type.tensor_type.shape.dim).dim_value = number
        case 5:
            tensor.dims[0], tensor.raw_data = 1, tensor.raw_data[:: tensor.dims[0]]
    return model.SerializeToString()


def of_onnx_constant(rng, data):
    """One number, the shape or the type of a tensor that a node holds or reads."""
    model = onnx.ModelProto.FromString(data)
    held = [one.t for node in model.graph.node for one in node.attribute if one.HasField("t")]
    tensor = rng.choice([*held, *model.graph.initializer])
    values = onnx.numpy_helper.to_array(tensor).copy()
    odd = np.array(rng.choice([*NUMBERS, -3, 4, 5, 0.5, 1e38, np.inf, np.nan]))
    with np.errstate(all="ignore"):
        if values.size and rng.random() < 0.7:
            values.flat[rng.randrange(values.size)] = odd.astype(values.dtype)
        else:
            kind = rng.choice(["f2", "f4", "f8", "i1", "u1", "i4", "i8", "?"])
            flat = values.ravel()
            values = rng.choice([values.astype(kind), values[None], flat[:0], flat[:1], flat])
    tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return model.SerializeToString()

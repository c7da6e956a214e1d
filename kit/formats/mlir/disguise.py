"""An MLIR module without its owner's names and weights.

It works on the text, since a release's own syntax must stay as it is.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from kit.core.disguise import Disguised, NeutralNames
from kit.core.errors import Untested
from kit.core.options import Options
from kit.core.values.arrays import Array
from kit.core.values.parameters import ParameterFile
from kit.execution.environments import kits_environment
from kit.formats.mlir.bindings import Bindings
from kit.formats.mlir.constants import TENSOR, constants_in, from_bytes
from kit.formats.mlir.parameter_files import as_safetensors, entries_of

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_NEUTRAL = (
    r"\d{1,5}|(?:arg|bb|map|set)\d*|(?:cst|c|in|out|init)(?:_\d+)?|c-?\d{1,5}(?:_i\d+)?"
    r"|main|__transform_main|__kernel_config|__elided__|__auto\.constant"
)
_REMARK = re.compile(rf"{_STRING}|//[^\n]*|(?<![\w.%@#$^])loc\(")
_PARENTHESIS = re.compile(rf"{_STRING}|[()]")
_DIRECTIVE = re.compile(r"// *(?:-----\s*$|[A-Z][A-Z0-9_-]*:|expected-)")
_TOKEN = re.compile(
    rf"(?P<target>custom_call\s+)?@(?P<symbol>{_STRING}|[\w$.]+)"
    rf"|(?P<sigil>[%^])(?P<value>[\w$.][\w$.-]*)"
    rf"|(?P<mark>[#!])(?P<alias>[\w$.]+)"
    rf"|(?<=dense_resource<)(?P<resource>{_STRING}|[^<>]+)"
    rf'|(?P<blob>{_STRING}|(?<![\w$.-])[\w$.-]++)(?=\s*:\s*"0x)'
    rf"|(?P<op>\"\w+\.[\w.]+\"(?=\s*\()|\"0x[0-9A-Fa-f]*+\")"
    rf"|(?P<string>{_STRING})"
    r"|(?P<opening>[{,]\s*)(?P<key>[A-Za-z_]\w*\.[\w.]+)(?=\s*(?:[,}]|=\s))"
)
_PARAMETER = re.compile(rf"parameter\.named<(?:({_STRING})\s*::\s*)?({_STRING})[^<>]*>{TENSOR}")
_KNOWN_PREFIX = re.compile(
    r"(?:iree\w*|hal|flow|stream|util|vm|llvm|spirv|rocdl|nvvm|gpu|torch|transform|jax|mhlo|sdy"
    r"|stablehlo|xla|tf|dlti)\."
)
_KEYWORDS = re.compile(
    r"parallel|reduction|window|public|private|nested|none|default|local|llvm-cpu|vmvx|cuda|rocm"
    r"|hip|host|generic|embedded-elf-\w+|e-m:[\w:-]+|x86[_-]64[\w-]*|(?:[+-][\w.-]+,?)+"
)
_SAYS_A_NAME = re.compile(r"(?:sym_name|_info|[._]name|_version|_names)\s*=\s*$")


class MlirDisguise:
    def __init__(self, source: bytes, parameters: Sequence[ParameterFile]) -> None:
        """Take the program apart, or raise `Untested` if it has weights that cannot be found."""
        self._text = text = _without_remarks(_as_text(source))
        self._constants = constants_in(text)
        self._parameters = _named_parameters(text, parameters)
        self.weights = [*(each.array for each in self._constants), *self._parameters.values()]
        self._aliases = set(re.findall(r"^\s*[#!]([\w$.]+)\s*=", text, re.M))
        self.doubtful = list(dict.fromkeys(self._doubtful()))

    def apply(self, weights: Mapping[int, Array], keywords: Collection[str]) -> Disguised:
        pieces, position = [], 0
        for index, constant in enumerate(self._constants):
            if index in weights:
                pieces += [self._text[position : constant.start], constant.spell(weights[index])]
                position = constant.end
        names = NeutralNames(_NEUTRAL)
        text = "".join([*pieces, self._text[position:]])
        text = _TOKEN.sub(lambda token: self._renamed(token, names, keywords), text)
        scopes: dict[str, dict[str, bytes]] = defaultdict(dict)
        for index, (scope, key) in enumerate(self._parameters, len(self._constants)):
            array = weights.get(index, self.weights[index])
            scopes[names(scope, "name")][names(key, "name")] = array.tobytes()
        files = (
            ParameterFile(scope, f"parameters_{index}.safetensors", as_safetensors(entries))
            for index, (scope, entries) in enumerate(scopes.items())
        )
        return Disguised(text.encode(), names.given, tuple(files))

    def _doubtful(self) -> Iterator[str]:
        tokens = list(_TOKEN.finditer(self._text))
        symbols = {each["symbol"].strip('"') for each in tokens if each["symbol"]}
        sure = symbols.union(*self._parameters)
        for token in tokens:
            before = self._text[max(token.start() - 40, 0) : token.start()]
            if token["target"]:
                yield token["symbol"].strip('"')
            elif token["string"] and (word := token["string"][1:-1]) and word not in sure:
                is_name = _SAYS_A_NAME.search(before) and "call_target_name" not in before
                if not is_name and not _KEYWORDS.fullmatch(word):
                    yield word

    def _renamed(self, token: re.Match[str], names: NeutralNames, keywords: Collection[str]) -> str:
        if token["symbol"]:
            if (symbol := token["symbol"].strip('"')) in keywords:
                return token[0]
            # IREE pairs `f` with `f$async` by their names.
            stem = symbol.removesuffix("$async")
            return f"{token['target'] or ''}@{names(stem, 'symbol')}{symbol[len(stem) :]}"
        if token["value"]:
            is_lits = token["value"] in ("s", "t") and _is_in_comment(token)
            return token[0] if is_lits else token["sigil"] + names(token["value"], "value")
        if token["alias"] in self._aliases:
            return token["mark"] + names(token["alias"], "alias")
        if resource := token["resource"] or token["blob"]:
            return names(resource.strip('"'), "weight")
        if token["key"] and not _KNOWN_PREFIX.match(token["key"]):
            return f"{token['opening']}own.{names(token['key'], 'attribute')}"
        if token["string"]:
            word = token["string"][1:-1]
            if word not in keywords and not _KEYWORDS.fullmatch(word):
                return f'"{names(word, "name")}"'
        return token[0]


def _as_text(source: bytes) -> str:
    if not source.startswith(b"ML\xefR"):
        return source.decode()
    bindings = Bindings(kits_environment("the kit's IREE"), "iree.compiler", Options())
    return str(bindings.call("print_module", source=source))


def _without_remarks(text: str) -> str:
    """Drop locations, and the comments that are not a lit test's directives."""
    is_lit_test = bool(re.search(r"// *RUN:.*(?:FileCheck|verify-diagnostics|split-input)", text))
    pieces, position = [], 0
    for found in _REMARK.finditer(text):
        is_directive = is_lit_test and _DIRECTIVE.match(found[0])
        if found.start() < position or found[0].startswith('"') or is_directive:
            continue
        pieces.append(text[position : found.start()].rstrip(" "))
        position = _closing(text, found.end()) if found[0] == "loc(" else found.end()
    kept = "".join([*pieces, text[position:]])
    return re.sub(r"^#[\w$.]+ *= *(?:\n|\Z)", "", kept, flags=re.M).lstrip("\n")


def _closing(text: str, start: int) -> int:
    """Return the end of the parenthesis that opens just before `start`."""
    depth = 1
    for found in _PARENTHESIS.finditer(text, start):
        if not (depth := depth + {"(": 1, ")": -1}.get(found[0], 0)):
            return found.end()
    return len(text)


def _is_in_comment(token: re.Match[str]) -> bool:
    return "//" in token.string[token.string.rfind("\n", 0, token.start()) + 1 : token.start()]


def _named_parameters(text: str, files: Sequence[ParameterFile]) -> dict[tuple[str, str], Array]:
    """Return those that the program loads, by scope and key."""
    entries, used = entries_of(files), {}
    for scope, key, sizes, element in _PARAMETER.findall(text):
        if (name := (scope[1:-1], key[1:-1])) in entries:
            used[name] = from_bytes(entries[name], sizes, element)
    if any(f'"{key}"' in text and (scope, key) not in used for scope, key in entries):
        raise Untested("it loads parameters whose types the kit cannot tell")
    return used

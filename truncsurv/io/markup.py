"""LaTeX as it appears in table cells, to plain text and back. Nothing is evaluated."""

import re
import unicodedata

_SYMBOLS = {
    "lt": "<", "le": "<", "leq": "<", "leqslant": "<", "la": "<", "lesssim": "<", "textless": "<", "ll": "<",
    "gt": ">", "ge": ">", "geq": ">", "geqslant": ">", "ga": ">", "gtrsim": ">", "textgreater": ">", "gg": ">",
    "pm": "±", "times": "×", "cdot": "×", "sim": "~", "approx": "~", "simeq": "~", "mu": "μ", "infty": "inf",
    "farcs": ".", "farcm": ".", "fdg": ".", "mathring": "",
    "nodata": "...", "ldots": "...", "cdots": "...", "dots": "...", "textendash": "--", "textemdash": "--",
    "odot": "sun", "oplus": "earth", "dagger": "†", "dag": "†", "ddagger": "‡", "ast": "*", "star": "*",
    "AA": "Angstrom", "circ": "deg", "degr": "deg", "micron": "um", "kms": "km/s", "msun": "Msun", "lsun": "Lsun",
    "textbackslash": "\ue000", "textasciitilde": "\ue001", "textasciicircum": "^", "textbar": "|",
}  # fmt: skip
_SILENT = re.compile(
    r"\\(?:phantom|hphantom|textcolor|color|hspace\*?|label)\{(?:[^{}]|\{[^{}]*\})*\}|\\(?:rm|bf|it|sc|tt|mathrm|mathbf|mathit|text|textbf|textit|"
    r"textrm|texttt|textsc|emph|mbox|ensuremath|llap|rlap|colhead|dcolhead|nocolhead|num|textnormal|phn|phs|phd|left|right|small|footnotesize)(?![A-Za-z])\s*"
)
_LITERALS = {"\\": "\ue000", "~": "\ue001", "$": "\ue002", "{": "\ue003", "}": "\ue004"}
_RESTORE = str.maketrans({stand_in: character for character, stand_in in _LITERALS.items()})
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵃᵇᶜᵈᵉᶠᵍʰ]+")
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "\n": " "}
)
_COMMANDS = {
    "≤": r"$\leq$", "≥": r"$\geq$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≈": r"$\approx$", "∼": r"$\sim$",
    "☉": r"$\odot$", "⊙": r"$\odot$", "⊕": r"$\oplus$", "°": r"$^\circ$", "′": "$'$", "′′": "$''$",
}  # fmt: skip


def from_latex(text: str) -> str:
    """The plain text of a LaTeX fragment: ``$F_{\\rm 13CO}$`` is ``F_13CO``."""
    text = re.sub(r"\$([\d.+-]+ ?\\pm ?[\d.]+)\$ ?(?=[eE][-+]?\d)", r"(\1)", text)
    text = re.sub(r"\\(?:tablenotemark|tablefootmark|tnote|textsuperscript|footnotemark)\s*[{\[]", "^{", text)
    text = re.sub(r"\\([${}])", lambda match: _LITERALS[match[1]], _SILENT.sub("", text))
    text = re.sub(r"\\[,;:! ]|~", " ", re.sub(r"(?<=\d)\\,(?=\d{3}\b)", "", text))
    text = re.sub(r"\\([A-Za-z]+)", lambda match: _SYMBOLS.get(match[1], match[1]), text)
    return " ".join(re.sub(r"[${}\\]", "", text).translate(_RESTORE).split())


def simplified(text: str) -> str:
    """One spelling for the many of minus signs, superscripts, spaces and LaTeX."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^\g<0>", text))
        text = re.sub("[−–—‐‑]", "-", text).replace("☉", "sun").replace("⊙", "sun").replace("⊕", "earth")
    return from_latex(text) if re.search(r"[\\${]", text) else text.strip()


def _as_command(match: re.Match[str]) -> str:
    """A character beyond the Latin letters, which is all that pdflatex takes as it is."""
    character = unicodedata.normalize("NFKC", match[0])
    name = unicodedata.name(character[0], "").replace("LAMDA", "LAMBDA").split()
    if name[:3] == ["GREEK", "SMALL", "LETTER"] and len(name) == 4 and name[3] != "OMICRON":
        return f"$\\{name[3].lower()}$"
    if name[:3] == ["GREEK", "CAPITAL", "LETTER"] and character in "ΓΔΘΛΞΠΣΥΦΨΩ":
        return f"$\\{name[3].capitalize()}$"
    return _COMMANDS.get(character, character)


def to_latex(text: str) -> str:
    """Text that LaTeX prints as it stands."""
    escaped = text.translate(_ESCAPES)
    return escaped if escaped.isascii() else re.sub("[^\x00-\u017f]|[±µ×°]", _as_command, escaped)

"""Wire text: UTF-8 in which each control token is one byte that UTF-8 never uses.

Encoding a `str` cannot produce such a byte, so nobody's words can turn into a control token.
"""

from collections.abc import Iterable

from edgecall.runtime.errors import Error

BOS = b"\xf5"
EOS = b"\xf6"
TURN_START = b"\xf7"
TURN_END = b"\xf8"
DECLARATION_START = b"\xf9"
DECLARATION_END = b"\xfa"
CALL_START = b"\xfb"
CALL_END = b"\xfc"
RESPONSE_START = b"\xfd"
RESPONSE_END = b"\xfe"
ESCAPE = b"\xff"

CONTROLS = bytes(range(BOS[0], ESCAPE[0] + 1))
STOPS = (EOS, TURN_END, RESPONSE_START)

# Per turn layout, the vocabulary entry behind each control. The function tokens exist in FunctionGemma only.
SPELLINGS: dict[str, dict[bytes, str]] = {
    "gemma": {
        BOS: "<bos>",
        EOS: "<eos>",
        TURN_START: "<start_of_turn>",
        TURN_END: "<end_of_turn>",
        DECLARATION_START: "<start_function_declaration>",
        DECLARATION_END: "<end_function_declaration>",
        CALL_START: "<start_function_call>",
        CALL_END: "<end_function_call>",
        RESPONSE_START: "<start_function_response>",
        RESPONSE_END: "<end_function_response>",
        ESCAPE: "<escape>",
    },
    "chatml": {EOS: "<|endoftext|>", TURN_START: "<|im_start|>", TURN_END: "<|im_end|>"},
}


def is_native(spellings: Iterable[str]) -> bool:
    """Whether a vocabulary with these control tokens is FunctionGemma's."""
    return set(spellings) >= set(SPELLINGS["gemma"].values())


def to_wire(text: str) -> bytes:
    """Anyone's text as wire text, free of controls."""
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise Error(
            f"The text holds half a character (the lone surrogate {text[error.start]!a}). "
            "Decode it as UTF-8, and do not cut it inside a character."
        ) from None


def show(wire: bytes, layout: str) -> str:
    """Wire text for people to read, with each control spelled as the vocabulary spells it."""
    for control, spelling in SPELLINGS[layout].items():
        wire = wire.replace(control, spelling.encode())
    return wire.decode(errors="replace")

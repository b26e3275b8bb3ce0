import pytest
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from guard.chat.text import Codec


@pytest.mark.parametrize(("ending", "text"), [([256, 256], "😀😀\ufffdaa"), ([], "😀😀\ufffd")])
def test_a_stray_byte_spoils_no_character_before_it(ending, text):
    backend = Tokenizer(models.BPE({f"<0x{n:02X}>": n for n in range(256)} | {"a": 256}, [], byte_fallback=True))
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    decoded = Codec(PreTrainedTokenizerFast(tokenizer_object=backend)).decode([*"😀😀".encode(), 0xF0, *ending])
    assert (decoded.text, decoded.spans[4], decoded.spans[-1][1]) == (text, (1, 2), len(text))

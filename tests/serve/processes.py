"""Servers as users start them: as commands, on a model in a folder."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from string import ascii_uppercase

from tests.tiny import tiny_model, tiny_tokenizer


def saved_model(folder):
    """It writes capital letters only, so that its text has one reading as tokens."""
    model, tokenizer = tiny_model(), tiny_tokenizer()
    capitals = tokenizer.convert_tokens_to_ids(list(ascii_uppercase))
    model.lm_head.weight.data[[token for token in range(len(tokenizer)) if token not in capitals]] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@contextmanager
def started(program, *arguments, **environment):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()

import os
import zipfile
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

from guard.errors import InputError, ProfileError
from guard.lens import Lens, files, merge, read_lens
from tests.lens.material import gentle_model, texts
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()


@pytest.fixture(scope="module")
def lens():
    return Lens.fit(gentle_model(), TOKENIZER, method="exact", corpus=texts(*range(4)))


def published(lens, path, **changes):
    matrices = {layer: lens.matrices[layer].half() for layer in (2, 1)}
    torch.save({"J": matrices, "n_prompts": 1000, "source_layers": [1, 2], "d_model": 48, **changes}, path)
    return path


def test_safetensors_keep_everything_and_refuse_other_weights(lens, tmp_path):
    lens.save(path := tmp_path / "new" / "lens.safetensors")
    loaded = Lens.load(gentle_model().bfloat16(), TOKENIZER, path).matrices
    assert (loaded.layers, loaded.origin) == (lens.matrices.layers, lens.matrices.origin)
    assert torch.equal(loaded.values, lens.matrices.values)
    with pytest.raises(ProfileError, match="other weights"):
        Lens.load(gentle_model(seed=1), TOKENIZER, path, trust=True)


def test_a_pt_file_is_in_the_references_format(lens, tmp_path):
    lens.save(tmp_path / "lens.PT")
    contents = torch.load(tmp_path / "lens.PT", weights_only=True)
    assert torch.equal(contents.pop("J")[1], lens.matrices[1])
    assert contents == {"n_prompts": 4, "source_layers": [0, 1, 2], "d_model": 48}


def test_a_published_lens_is_checked_against_the_model(lens, tmp_path):
    path = published(lens, tmp_path / "lens.pt")
    loaded = Lens.load(gentle_model(), TOKENIZER, tmp_path).matrices
    assert loaded.origin.agreement.passed
    torch.testing.assert_close(loaded[2], lens.matrices[2], atol=1e-3, rtol=1e-3)
    with pytest.raises(ProfileError, match="disagrees with exact backward passes"):
        Lens.load(gentle_model(seed=1), TOKENIZER, path)
    assert not Lens.load(gentle_model(seed=1), TOKENIZER, path, trust=True).matrices.origin.agreement.passed
    with pytest.raises(ProfileError, match=r"width 48.*width 24"):
        Lens.load(tiny_model(hidden_size=24), TOKENIZER, path)


def test_merging_with_a_published_lens_does_not_lend_it_an_identity(lens, tmp_path):
    lens.save(tmp_path / "lens.pt")
    assert merge([lens.matrices, read_lens(tmp_path / "lens.pt")]).origin.fingerprint is None


def test_a_hub_address_names_a_repository_revision_and_file(lens, tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--someone--lenses", "a" * 40
    (repository / "snapshots" / commit / "tiny").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    published(lens, repository / "snapshots" / commit / "lens.pt", n_prompts=7)
    published(lens, repository / "snapshots" / commit / "tiny" / "other.pt", n_prompts=9)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert read_lens("hf://someone/lenses").origin.passages == 7
    assert read_lens(f"hf://someone/lenses@{commit}/tiny/other.pt").origin.passages == 9
    for address in ("hf://someone/lenses/absent.pt", "hf://someone"):
        with pytest.raises(ProfileError, match="Cannot download"):
            read_lens(address)


@pytest.mark.parametrize(
    "changes",
    [
        {"J": {}},
        {"J": {1: torch.ones(48, 3)}},
        {"J": {1: torch.tensor(1.0)}},
        {"J": {1: torch.full((48, 48), torch.nan)}},
        {"n_prompts": 0},
        {"d_model": Path("objects are never unpickled")},
    ],
)
def test_a_file_that_is_not_a_lens_is_refused(lens, tmp_path, changes):
    with pytest.raises(ProfileError, match="damaged"):
        read_lens(published(lens, tmp_path / "lens.pt", **changes))


@pytest.mark.parametrize(("values", "layers"), [(torch.tensor(1.0), [1]), (torch.ones(0, 48, 48), [])])
def test_safetensors_without_a_matrix_are_refused(tmp_path, values, layers):
    tensors = {"J": values, "layers": torch.tensor(layers)}
    save_file(tensors, path := tmp_path / "lens.safetensors", {"depthguard.lens": '{"passages": 1}'})
    with pytest.raises(ProfileError, match="damaged"):
        read_lens(path)


@pytest.mark.parametrize("name", ["lens.safetensors", "lens.pt"])
def test_a_file_past_the_limit_is_refused(lens, tmp_path, name):
    lens.save(path := tmp_path / name)
    os.truncate(path, files.MAX_BYTES + 1)  # A hole, which takes no room.
    with pytest.raises(ProfileError, match="over 128 GB"):
        read_lens(path)
    path.unlink()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_small_file_that_claims_large_matrices_is_refused(lens, tmp_path, zipped):
    def written(matrix):
        torch.save({"J": {1: matrix}, "n_prompts": 1}, tmp_path / "lens.pt", _use_new_zipfile_serialization=zipped)
        return tmp_path

    assert torch.equal(read_lens(written(lens.matrices[1]))[1], lens.matrices[1])
    with pytest.raises(ProfileError, match="far more numbers"):
        read_lens(written(torch.ones(1).expand(2000, 2000)))


def test_a_compressed_file_is_read_unless_it_would_swell_beyond_any_lens(lens, tmp_path):
    def compressed(**changes):
        plain = published(lens, tmp_path / "plain.pt", **changes)
        with zipfile.ZipFile(plain) as old, zipfile.ZipFile(tmp_path / "lens.pt", "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                new.writestr(name, old.read(name))
        return tmp_path

    assert torch.equal(read_lens(compressed())[1], lens.matrices[1].half().float())
    with pytest.raises(ProfileError, match="far more numbers"):
        read_lens(compressed(d_model=torch.zeros(10**6)))


def test_a_models_checkpoint_is_refused_without_reading_its_tensors(tmp_path, monkeypatch):
    torch.save(gentle_model().state_dict(), path := tmp_path / "model.pt")
    monkeypatch.setattr(zipfile.ZipFile, "testzip", lambda _: pytest.fail("The whole file was read."))
    with pytest.raises(ProfileError, match="is not a lens"):
        read_lens(path)


def test_a_lens_is_saved_where_it_is_read_under_the_home_folder(lens, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    lens.save("~/lens.pt")
    assert read_lens("~/lens.pt").path == tmp_path / "lens.pt"


def test_a_failed_write_leaves_the_old_file_whole(lens, tmp_path, monkeypatch):
    def full_disk(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    lens.save(path := tmp_path / "lens.safetensors")
    monkeypatch.setattr(files, "save_file", full_disk)
    with pytest.raises(OSError, match="No space"):
        lens.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert torch.equal(read_lens(path).values, lens.matrices.values)
    with pytest.raises(InputError, match="safetensors or"):
        lens.save(tmp_path / "lens.bin")


@pytest.mark.parametrize("name", ["lens.safetensors", "lens.pt"])
def test_one_changed_number_is_noticed(lens, tmp_path, name):
    lens.save(path := tmp_path / name)
    row = lens.matrices[1][0].numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(row, bytes(4) + row[4:]))
    with pytest.raises(ProfileError, match="does not match its checksum"):
        read_lens(path)


def test_a_lens_without_a_checksum_is_refused(lens, tmp_path):
    tensors = {"J": lens.matrices.values, "layers": torch.tensor(lens.matrices.layers)}
    save_file(
        tensors, path := tmp_path / "old.safetensors", {"depthguard.lens": lens.matrices.origin.model_dump_json()}
    )
    with pytest.raises(ProfileError, match="checksum"):
        read_lens(path)


def test_a_corpus_may_hold_a_lone_surrogate(tmp_path):
    (path := tmp_path / "corpus.jsonl").write_text('{"text": "\\ud800 the cat and the dog keep it very well indeed."}')
    fitted = Lens.fit(gentle_model(), TOKENIZER, method="exact", corpus=path, layers=[2])
    assert fitted.matrices.origin.passages == 1

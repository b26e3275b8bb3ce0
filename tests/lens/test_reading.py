"""Readout, J-space and interventions."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.errors import InputError, ModelError
from guard.lens import Lens
from guard.lens.interventions import swapping
from guard.lens.jspace import pursue
from tests.lens.material import gentle_model, texts
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()
PROMPT = "So the cat saw the dog"


def fitted(model):
    return Lens.fit(model, TOKENIZER, method="exact", corpus=texts(0, 1), layers=range(4))


@pytest.fixture(scope="module")
def lens():
    return fitted(gentle_model())


def coordinates(lens, words, layer):
    return lens.states(PROMPT, [layer])[0] @ torch.linalg.pinv(lens.vectors(words, [layer])[0])


@pytest.mark.parametrize("family", ["gpt2", "gemma2", "granite"])
def test_at_the_last_layer_both_lenses_give_the_models_own_probabilities(family):
    model = tiny_model(family)
    readout = fitted(model).read(PROMPT, top=3)
    expected = model(torch.tensor([TOKENIZER.encode(PROMPT)])).logits[0, 4].softmax(-1).topk(3)
    assert "".join(readout.tokens) == PROMPT
    for guesses in (readout.cells[3][4].jacobian, readout.cells[3][4].logit, readout.output[4]):
        assert [guess.id for guess in guesses] == expected.indices.tolist()
        assert [guess.probability for guess in guesses] == pytest.approx(expected.values.tolist(), rel=1e-3)


def test_a_lens_vector_gives_the_words_logit_above_the_mean(lens):
    x = lens.states(PROMPT, [0])[0, -1]
    expected = lens.vectors("cat", [0])[0, 0] @ x / (lens.matrices[0] @ x).square().mean().sqrt()
    logits = lens.logits(x, 0)
    torch.testing.assert_close(logits[lens.token_id("cat")] - logits.mean(), expected, atol=1e-4, rtol=1e-4)
    cell = lens.read(PROMPT).cells[0][-1]
    assert cell.jacobian[0].probability == pytest.approx(float(logits.softmax(-1).max()), rel=1e-3)
    assert cell.jacobian != cell.logit


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 12))
def test_pursuit_is_sparse_and_positive_and_leaves_a_remainder_orthogonal_to_its_terms(seed, terms):
    x, *atoms = torch.randn(60, 16, generator=torch.Generator().manual_seed(seed))
    atoms = torch.stack(atoms)
    chosen, coefficients = pursue(x, atoms, terms)
    assert 0 < len(set(chosen.tolist())) == len(chosen) <= terms
    assert (coefficients > 0).all()
    assert (atoms[chosen] @ (x - coefficients @ atoms[chosen])).abs().max() < 1e-3


def test_pursuit_recovers_a_planted_sum_and_never_subtracts():
    atoms = torch.randn(300, 128, generator=torch.Generator().manual_seed(0))
    chosen, coefficients = pursue(3 * atoms[7] + 2 * atoms[90] + atoms[11], atoms, 25)
    assert dict(zip(chosen.tolist(), coefficients.tolist(), strict=True)) == pytest.approx({7: 3, 90: 2, 11: 1}, 1e-4)
    assert len(pursue(-torch.ones(4), torch.eye(4), 25)[0]) == 0


def test_a_decomposition_adds_up_to_the_state_and_finds_what_was_steered_in(lens):
    with lens.steer("scam", 2.0, [1]):
        x, found = lens.states(PROMPT, [1])[0, 3], lens.decompose(PROMPT, 1, position=3, terms=4)
    part = sum(term.coefficient * lens.vectors(term.id, [1])[0, 0] for term in found.terms)
    torch.testing.assert_close(part + found.remainder, x, atol=1e-4, rtol=1e-4)
    assert found.terms[0].token == " scam"
    assert found.explained == pytest.approx(float(part.square().sum() / x.square().sum()), abs=1e-4)
    assert found.explained > found.by_chance > 0


def test_steering_reaches_generation_and_ends_with_its_block_even_after_an_error(lens):
    def generated():
        ids = torch.tensor([TOKENIZER.encode(PROMPT)])
        return TOKENIZER.decode(lens.anatomy.model.generate(ids, max_new_tokens=3, do_sample=False)[0, -3:])

    plain = generated()
    with pytest.raises(KeyError), lens.steer("fake", 5.0):
        steered = generated()
        raise KeyError
    assert steered == " fake fake fake" != plain == generated()


def test_ablation_removes_the_words_and_nothing_else(lens):
    vectors, before = lens.vectors(["cat", "dog"], [1])[0], lens.states(PROMPT, [1])[0]
    removed = coordinates(lens, ["cat", "dog"], 1) @ vectors
    with lens.ablate(["cat", "dog", "cat"], [1]):
        after = lens.states(PROMPT, [1])[0]
    assert (after @ vectors.T).abs().max() < 1e-4 < (before @ vectors.T).abs().min()
    torch.testing.assert_close(after + removed, before, atol=1e-4, rtol=1e-4)


def test_a_swap_exchanges_coordinates_where_the_source_leads_or_if_mutual_everywhere(lens):
    before = coordinates(lens, ["cat", "dog"], 1)
    assert 0 < (before[:, 0] > before[:, 1]).sum() < len(before)
    with lens.swap("cat", "dog", [1], mutual=True):
        torch.testing.assert_close(coordinates(lens, ["cat", "dog"], 1), before.flip(-1))
    with lens.swap("cat", "dog", [1]):
        torch.testing.assert_close(coordinates(lens, ["cat", "dog"], 1), before.sort(-1).values)


def test_a_second_swap_does_not_undo_the_first():
    source, target, *states = torch.randn(12, 8, generator=torch.Generator().manual_seed(0))
    edit = swapping(source, target, mutual=False)
    torch.testing.assert_close(edit(edit(torch.stack(states))), edit(torch.stack(states)))


def test_a_compiled_model_is_refused_since_it_would_ignore_the_edit():
    lens = fitted(gentle_model())
    lens.anatomy.model.compile(backend="eager")
    with pytest.raises(ModelError, match="compiled"), lens.steer("cat"):
        pass


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda lens: lens.steer("zebra"), r"\['z', 'e', 'b', 'r', 'a'\]"),
        (lambda lens: lens.ablate([9999]), "not a token id"),
        (lambda lens: lens.ablate(""), "stands for one"),
        (lambda lens: lens.read(""), "empty"),
        (lambda lens: lens.read("\udcff"), "UTF-8"),
        (lambda lens: lens.read("x" * 65), "at most 64"),
        (lambda lens: lens.read("x" * 513), "takes 512"),
        (lambda lens: lens.read("x", layers=[4]), "0 to 3"),
        (lambda lens: lens.decompose("xy", 1, position=2), "no position 2"),
    ],
)
def test_a_mistake_is_named(lens, mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake(lens)

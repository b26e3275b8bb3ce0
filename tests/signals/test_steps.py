import torch

from guard.signals.hallucination.steps import token_confidence


def test_confidence_is_the_log_probability_and_the_entropy():
    logits = 8 * torch.randn(5, 1000, generator=torch.Generator().manual_seed(0)) - 100
    logits[0, 500:] = -torch.inf
    tokens, distribution = torch.arange(5), torch.distributions.Categorical(logits=logits.double())
    expected = torch.stack([distribution.log_prob(tokens), distribution.entropy()], -1)
    torch.testing.assert_close(token_confidence(logits, tokens).double(), expected, atol=1e-4, rtol=0)

"""Against figures from the reference implementation (anthropics/jacobian-lens), in float32."""

import pytest
import torch

from guard.lens.exact import pull_back
from guard.model.anatomy import Anatomy
from guard.model.loading import load_model

PASSAGES = [
    "The ferry leaves the harbour at seven each morning and crosses the strait in about forty minutes, "
    "unless fog keeps it tied to the pier until the sun has cleared the hills.",
    "A sourdough loaf needs only flour, water and salt, but the starter must be fed for several days "
    "before it is lively enough to raise the dough in a cool kitchen overnight.",
]
TOP_LEFT = {
    "openai-community/gpt2": {
        7: [
            [0.89105, -0.005285, -0.010845, -0.001651],
            [-0.024301, 0.879645, 0.030415, -0.003068],
            [0.013242, 0.000628, 0.890375, -0.011763],
        ],
        9: [
            [1.00581, -0.003194, -0.002346, -0.005105],
            [-0.032779, 1.033626, -0.004814, 0.002305],
            [0.005542, -0.003618, 1.023581, 0.003506],
        ],
    },
    "HuggingFaceTB/SmolLM2-135M-Instruct": {
        22: [
            [0.834742, -0.030136, -0.027423, 0.006091],
            [-0.00247, 1.13006, 0.059299, -0.063337],
            [-0.049433, 0.119959, 0.971613, -0.00092],
        ],
        26: [
            [1.068151, -0.027556, -0.042021, 0.039643],
            [-0.016643, 1.19592, 0.005299, -0.024685],
            [0.018371, 0.084814, 1.099234, 0.014507],
        ],
    },
}


@pytest.mark.parametrize("name", TOP_LEFT)
def test_the_first_rows_match_the_reference(name):
    model, tokenizer = load_model(name, device="cpu", dtype="float32")
    anatomy, expected = Anatomy(model), TOP_LEFT[name]
    passages = [tokenizer.encode(passage) for passage in PASSAGES]
    rows = pull_back(anatomy, passages, torch.eye(3, anatomy.width), list(expected))
    torch.testing.assert_close(rows[..., :4], torch.tensor(list(expected.values())), atol=1e-4, rtol=0)

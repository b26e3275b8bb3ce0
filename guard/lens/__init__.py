"""The Jacobian lens: the words that a model's middle layers are disposed to say."""

from guard.lens.bound import Lens
from guard.lens.files import read_lens, write_lens
from guard.lens.jspace import Decomposition
from guard.lens.matrices import Matrices, merge
from guard.lens.readout import Readout
from guard.ray_workers import Workers

__all__ = ["Decomposition", "Lens", "Matrices", "Readout", "Workers", "merge", "read_lens", "write_lens"]

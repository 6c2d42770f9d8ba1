from pathlib import Path

import numpy as np

from covey.client.data.examples import Examples

VERSION_1 = Path(__file__).with_name("version-1")
VERSION_1_PROOFS = Path(__file__).with_name("version-1-proofs")
FUNDED = "0x" + "11" * 20
PRIVACY = {"epsilon": 50, "delta": 1e-5}
EXAMPLES = Examples(np.arange(400, dtype=np.float32).reshape(100, 4), np.arange(100) % 2)

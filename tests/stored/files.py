from pathlib import Path

import numpy as np

from covey.client.data.examples import Examples
from covey.prover import formats

VERSION_1 = Path(__file__).with_name("version-1")
VERSION_1_PROOFS = Path(__file__).with_name("version-1-proofs")
VERSION_1_OUTPUTS = Path(__file__).with_name("version-1-outputs")
RELEASE_0_2_0 = Path(__file__).with_name("release-0.2.0")
FORMATS = [found for found in vars(formats).values() if isinstance(found, formats.Format)]
PASSPHRASE = "these keys guard nothing"
ENCODER = "model.py:build_encoder"
FUNDED = "0x" + "11" * 20
PRIVACY = {"epsilon": 50, "delta": 1e-5}
EXAMPLES = Examples(np.arange(400, dtype=np.float32).reshape(100, 4), np.arange(100) % 2)

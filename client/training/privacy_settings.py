"""The [privacy] table of covey.toml. Importing this imports neither torch nor Opacus."""

from pydantic import Field

from covey.client.base.settings import StrictModel

ACCOUNT = "privacy-account.json"  # in the state folder, from the first private training on


class PrivacySettings(StrictModel):
    """A privacy budget, spread over `epochs` passes over the data or over the protocol's plan."""

    epsilon: float = Field(gt=0, le=1000)
    delta: float = Field(gt=0, le=0.01)
    clip: float = Field(default=1.0, gt=0)
    epochs: float | None = Field(default=None, gt=0)

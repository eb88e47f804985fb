"""What tokens cost, from the table bundled with genai-prices. Nothing is fetched."""

import os
from functools import cache
from typing import TYPE_CHECKING

from seatrial.core.model import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_ADDRESS_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}


def price(model_name: str, usage: Usage | None, base_url: str | None = None, hour_writes: int = 0) -> float | None:
    """US dollars for one request to `provider/name`, or None if the price is unknown.

    The server's address decides whose prices apply, so a local model that is named like a hosted one has none.
    """
    provider, _, name = model_name.partition("/")
    if usage is None:
        return None
    listing = None
    if provider == "azure":  # whatever gateway stands in front of it
        listing = _listing(provider, name, None)
    elif provider in _ADDRESS_VARIABLES:
        listing = _listing(provider, name, base_url or os.environ.get(_ADDRESS_VARIABLES[provider]) or None)
    if listing is None:
        return None

    import genai_prices

    counted = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,  # theirs includes the cached ones
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=hour_writes or None,
        output_tokens=usage.output,
    )
    seller, model = listing
    return float(model.calc_price(counted, seller).total_price)


@cache
def _listing(provider: str, name: str, address: str | None) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(name, None, None if address else provider, address)
    except LookupError:
        return None

"""Import these from mvpa_pairs.wording."""

from mvpa_pairs.wording import *  # noqa: F403

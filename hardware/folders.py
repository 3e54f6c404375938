"""Where the owner's files are, by the XDG convention."""

import os
from pathlib import Path


def config_folder() -> Path:
    """For what the owner writes."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "splatpilot")


def state_folder() -> Path:
    """For what splatpilot keeps between drives. It may not exist yet."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "splatpilot")


def cache_folder() -> Path:
    """For what can be made again. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "splatpilot")

"""The version of a stored object's attributes, and the upgrade of older ones."""

from typing import Any, ClassVar


class Versioned:
    """Pickles its attributes with the version of its class's format."""

    # An old pickle lacks any newer field, and so reads that field's default from the
    # class. Where that is not enough, raise this number and migrate in `_upgrade`.
    _format_version: ClassVar[int] = 1

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "format_version": self._format_version}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("format_version", 1)  # some classes stored none in 0.1
        if version > self._format_version:
            raise ValueError(
                "This result was saved by a newer sklearn_ale. Upgrade to load it."
            )
        if version < self._format_version:
            state = self._upgrade(state, version)
        vars(self).update(state)

    def _upgrade(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Return the attributes that an older ``version`` stored, as they are today."""
        return state

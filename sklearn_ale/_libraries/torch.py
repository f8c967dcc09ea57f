"""PyTorch, whose modules take tensors, and so need a wrapper."""

from typing import Any

from .base import Adapter

WRAPPER = (
    "lambda X: model.eval()(torch.tensor(np.asarray(X, dtype='float32')))"
    ".detach().numpy()"
)


class Torch(Adapter):
    def predict(self, method: str, X: Any) -> Any:
        if not self.is_function:
            return super().predict(method, X)
        # A module may well convert its own input, so it is tried.
        try:
            answer = self.model(X)
        except (AttributeError, TypeError) as error:
            raise TypeError(
                f"{type(self.model).__name__} is a torch.nn.Module, which takes "
                f"tensors, and it failed on a {type(X).__name__} ({error}). Pass "
                f"this function instead: {WRAPPER}"
            ) from error
        return answer.detach().cpu() if hasattr(answer, "detach") else answer


ADAPTER = Torch

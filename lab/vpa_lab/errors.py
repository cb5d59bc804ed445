"""The failures that the lab reports, so that callers can tell them from bugs."""


class LabError(Exception):
    """The lab could not do what was asked. The message is fit to show to a user."""


class ApiError(LabError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str, request: str) -> None:
        super().__init__(f"{request}: {status} {message}")
        self.status = status
        self.message = message

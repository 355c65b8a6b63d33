"""The values of the `device` setting. Code that runs without pydantic checks them too."""

DEVICES = r"(?i)^(auto|cpu|cuda(:\d+)?)$"

"""An offline assistant. Only `ui` and `android` import Flet."""

"""Finding likely credentials in text."""


def mask_secrets(text: str) -> str:
    return text


def mask_json(value: object) -> object:
    return value

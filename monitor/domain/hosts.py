"""A host's name as it goes over the wire."""

import idna


def ascii_host(host: str) -> str:
    """Writes the name as a browser does. Python's own codec would turn `straße` into another host, `strasse`.

    Raises ValueError.
    """
    mapped = host.lower() if host.isascii() else idna.uts46_remap(host, std3_rules=False)
    labels = [label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in mapped.split(".")]
    return ".".join(labels).encode("idna").decode()  # which refuses a label that is empty or too long

"""TLS for the servers that a user names."""

import ssl
from pathlib import Path

from wattsplit.errors import WattsplitError


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """Return a context that checks the certificate and the name, by this authority if given."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise WattsplitError(
            f"cannot read a certificate from {ca_file}. Give the authority's, as a PEM file."
        ) from error

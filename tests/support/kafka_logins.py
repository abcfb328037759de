"""Two more listeners for the tests' broker: one that wants a login, and one that wants a client certificate."""

import secrets
from pathlib import Path
from typing import Any

import trustme
from cryptography.hazmat.primitives import serialization

from forenote.streams.kafka.broker import free_port

PASSWORD = secrets.token_hex(8)
MODULES = "org.apache.kafka.common.security"


def pem_with_key(certificate: trustme.LeafCert) -> bytes:
    """Java reads only PKCS #8 keys."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    plain = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return plain + b"".join(pem.bytes() for pem in certificate.cert_chain_pems)


def secured_listeners(folder: Path) -> dict[str, Any]:
    """Options for `LocalBroker`. Clients find ca.pem, client.pem and password in the folder."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "broker.pem").write_bytes(pem_with_key(authority.issue_cert("127.0.0.1")))
    (folder / "client.pem").write_bytes(pem_with_key(authority.issue_cert("forenote.example")))
    (folder / "password").write_text(f"{PASSWORD}\n", "utf-8")
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": (folder / "broker.pem").as_posix(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": (folder / "ca.pem").as_posix(),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{MODULES}.plain.PlainLoginModule required user_forenote="{PASSWORD}";'
        ),
    }
    listeners = [f"{protocol}://127.0.0.1:{free_port()}" for protocol in ("SASL_SSL", "SSL")]
    return {"properties": properties, "listeners": listeners}

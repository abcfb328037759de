"""Why a broker cannot be used. kafka-python answers a wrong address, certificate or password with one time-out."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn

from forenote.core.errors import ForenoteError, SettingsError
from forenote.streams.kafka.settings import KafkaSettings

_LOGIN_REFUSED = (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)


class BrokerAway(ForenoteError):
    """Kafka did not answer, or cannot serve just now. Trying again later is safe."""


def try_connecting(settings: KafkaSettings, security: Mapping[str, Any], seconds: float) -> None:
    """Returns if one of the brokers lets Forenote in, and otherwise raises with the cause."""
    causes = []
    for address in settings.bootstrap:
        try:
            return asyncio.run(asyncio.wait_for(_connect(address, security), seconds))
        except _LOGIN_REFUSED:
            raise SettingsError(
                f"{settings.name} refused the login. Check [kafka] username, password and mechanism."
            ) from None
        except (OSError, errors.KafkaError, UnicodeError) as error:
            causes.append(_cause(error))
    raise BrokerAway(f"{settings.name} cannot be reached: {'; '.join(dict.fromkeys(causes))}.")


async def _connect(address: str, security: Mapping[str, Any]) -> None:
    host, _, port = address.rpartition(":")
    connection = await create_conn(host.strip("[]"), int(port), client_id="forenote", **security)
    connection.close()


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). Check its name and [kafka] ca_file"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, ssl.SSLError | ConnectionResetError | errors.KafkaError):
        return "it hung up. If it is running, check [kafka] tls and cert_file"
    return str(error)

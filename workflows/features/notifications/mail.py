"""E-mail to each recipient's own address, as plain text."""

import re
import smtplib
from email.header import Header
from typing import Any

from apprise import NotifyFormat
from apprise.plugins.email import NotifyEmail
from apprise.plugins.email.smtp import AppriseSMTPController

from ...language.jsondata import shown
from .channels import BuiltIn, Choosy, Message, NotSent, Undeliverable
from .services import invalid_url, logs_withheld, service
from .text import one_line

# No name, list, quoting or comment, and neither "%" nor "!", by which some servers relay.
_ADDRESS = re.compile(r"[\w#$&'*+/=^~-]+(\.[\w#$&'*+/=^~-]+)*@[\w-]+(\.[\w-]+)*", re.ASCII)
_MAX_ADDRESS = 254


class _Connection(AppriseSMTPController):
    """Apprise's own `sendmail` drops the reply, which tells whether to try again."""

    _socket: Any

    def submit(self, sender: str, address: str, mail: str) -> None:
        self._socket.sendmail(sender, [address], mail)


class Mail(BuiltIn, Choosy):
    def __init__(self, url: str) -> None:
        account = service(url)
        if not isinstance(account, NotifyEmail):
            example = "mailtos://user:password@smtp.example.com?from=flows@example.com"
            raise invalid_url(f"must name a mail server and a sender, as in {example}")
        self._account: Any = account
        sender = self._account.from_addr[1]
        if account.cc or account.bcc or account.targets != [(False, sender)]:
            raise invalid_url(
                "must name no recipient (to, cc or bcc): mail may hold personal links"
            )
        if account.pgp_mode != "no":
            raise invalid_url("asks for PGP, which stepwell does not offer")

    def check(self, message: Message) -> None:
        _address(message)

    def send(self, message: Message) -> None:
        address = _address(message)
        try:
            with logs_withheld():
                self._submit(address, message)
        except smtplib.SMTPRecipientsRefused as error:
            raise self._refusal("the address", *error.recipients[address]) from None
        except smtplib.SMTPDataError as error:
            raise self._refusal("the message", error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPAuthenticationError as error:
            raise NotSent(f"the mail server refused the login: {error.smtp_code}") from None
        except smtplib.SMTPResponseException as error:
            reply = self._reply(error.smtp_code, error.smtp_error)
            raise NotSent(f"the mail server refused the session: {reply}") from None
        except OSError as error:
            reason = self._safe(str(error))
            raise NotSent(f"the connection to the mail server failed: {reason}") from None
        except Exception as error:
            raise NotSent(f"the mail could not be sent: {type(error).__name__}") from None

    def _submit(self, address: str, message: Message) -> None:
        account = self._account
        own = {"Auto-Submitted": "auto-generated", "X-Stepwell-Key": message.idempotency_key}
        (mail,) = account.prepare_emails(
            subject=_subject(message.title),
            body=message.body,
            from_addr=account.from_addr,
            to=[(False, address)],
            reply_to=account.reply_to,
            smtp_host=account.smtp_host,
            notify_format=NotifyFormat.TEXT,
            headers=account.headers | own,
            names=account.names,
        )
        connection = _Connection(
            account.smtp_host,
            account.port,
            account.secure_mode,
            account.user,
            account.password,
            account.verify_certificate,
            account.socket_connect_timeout,
        )
        with connection:
            connection.submit(account.from_addr[1], address, mail.body)

    def _refusal(self, what: str, code: int, text: bytes | str) -> Exception:
        kind = Undeliverable if code >= 500 else NotSent
        return kind(f"the mail server refused {what}: {self._reply(code, text)}")

    def _reply(self, code: int, text: bytes | str) -> str:
        words = text.decode(errors="replace") if isinstance(text, bytes) else text
        return f"{code} {self._safe(words)}"

    def _safe(self, text: str) -> str:
        password = self._account.password
        return one_line(text.replace(password, "[redacted]") if password else text)


def _address(message: Message) -> str:
    address = message.recipient.address
    if not address:
        raise Undeliverable("the directory has no address for the recipient")
    if not (
        isinstance(address, str) and len(address) <= _MAX_ADDRESS and _ADDRESS.fullmatch(address)
    ):
        raise Undeliverable(f"{shown(address)} is not one plain e-mail address")
    return address


def _subject(title: str) -> str:
    """Apprise passes ASCII on as it is, so a reader would decode an `=?…?=` in a user's text."""
    return Header(title, "utf-8", header_name="Subject").encode() if "=?" in title else title

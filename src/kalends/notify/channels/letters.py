"""Writing a message as an email, in which no text can become a header."""

import re
from email.errors import MessageError, NonASCIILocalPartDefect
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP

from kalends.notify.channels import Message

_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_ENCODED_WORD = "=?"
"""The email package decodes these in what it is given, line breaks included."""
_ADDRESS_CHARACTERS = 500
_SUBJECT_CHARACTERS = 900


def read_address(text: object) -> Address | None:
    """Exactly one mailbox, with or without a name; None for anything else."""
    if not isinstance(text, str) or len(text) > _ADDRESS_CHARACTERS:
        return None
    if _BREAKS.search(text) or _ENCODED_WORD in text:
        return None
    try:
        header = _POLICY.header_factory("To", text)
    except (MessageError, ValueError, LookupError, AttributeError, TypeError):  # All are seen.
        return None
    is_sound = all(isinstance(defect, NonASCIILocalPartDefect) for defect in header.defects)
    addresses: tuple[Address, ...] = header.addresses
    return addresses[0] if is_sound and len(addresses) == 1 and addresses[0].domain else None


def write(message: Message, sender: Address, to: Address, *, utf8: bool) -> bytes:
    note, letter = message.notification, EmailMessage(_POLICY)
    letter["From"], letter["To"], letter["Date"] = sender, to, message.created_at
    letter.set_raw("Message-ID", f"<{message.id}@{sender.domain.encode('idna').decode()}>")
    letter["Auto-Submitted"] = "auto-generated"  # So that no out-of-office reply comes back.
    subject = _BREAKS.sub(" ", note.title)[:_SUBJECT_CHARACTERS].strip()
    if subject.isascii() and _ENCODED_WORD not in subject:
        letter.set_raw("Subject", subject)
    else:
        letter.set_raw("Subject", Header(subject, "utf-8", header_name="Subject").encode())
    letter.set_content(note.body)
    if note.html:
        letter.add_alternative(note.html, subtype="html")
    return letter.as_bytes(policy=_POLICY.clone(utf8=utf8))

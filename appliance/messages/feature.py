"""The messages feature: end-to-end encrypted messages between muses, which expire."""

from appliance.messages import burning, conversations, inbox, sending
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        inbox.list_messages,
        inbox.acknowledge_messages,
        inbox.delete_message,
        conversations.read_conversation,
        sending.send_message,
        sending.withdraw_message,
    ],
    erasers=[burning.MESSAGE],
    sweeps=[burning.EXPIRY],
    pending_counts=[inbox.WAITING],
    export_sections=[inbox.EXPORT, conversations.EXPORT],
)

"""HTTPS certificates: loading them, and issuing and renewing them by ACME."""

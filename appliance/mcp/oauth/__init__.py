"""OAuth for hosts in the cloud, which `muse mcp --http PORT --public-url URL` offers.

A host registers (`clients`) and sends the owner's browser to a page here (`pages`). The owner takes a code from the
terminal to that page, and then approves at the terminal (`approval`). That gives the host a key of its own (`hosts`),
which stays on this machine, and tokens that stand for it (`provider`). `app` puts these behind the SDK's handlers.
"""

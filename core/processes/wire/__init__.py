"""What travels between processes: messages, their encoding, sockets and shared memory."""

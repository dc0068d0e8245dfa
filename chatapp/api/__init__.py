"""The HTTP routes and the socket. They read requests and shape replies, and the packages below do the work."""

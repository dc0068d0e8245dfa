"""Single sign-on: asking an identity provider, reading its claims, and what follows from them."""

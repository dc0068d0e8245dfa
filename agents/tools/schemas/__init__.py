"""JSON Schemas of tools: checking them, adapting them to a provider, and checking arguments against them."""

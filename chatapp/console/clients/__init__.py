"""How other clients come to act for a user: OAuth through allauth, and their page in Settings."""

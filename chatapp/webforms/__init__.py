"""What every HTML form needs: to act once, on what its user saw, and to lose nothing that they typed."""

"""Losses on predicted depth, against dense depth or ordinal pairs."""

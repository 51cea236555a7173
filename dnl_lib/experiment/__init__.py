"""From params.yaml to trained and scored runs. The core imports nothing from here."""

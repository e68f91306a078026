"""What the deployment tests stand on: real tools and servers, all on loopback."""

from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
CHART = ROOT / "helm/carteiro"
DEPLOY = ROOT / "deploy"

type Json = dict[str, Any]

"""Hessians whose structure the interior-point method exploits."""

"""What a fitted model keeps in order to predict."""

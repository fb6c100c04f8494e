"""Trees and results as text, pictures and a page. It only renders."""

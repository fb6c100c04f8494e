"""What is compared with what. Each suite prints Markdown tables for one database."""

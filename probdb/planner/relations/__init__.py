"""Plans the relations of a program one by one: facts, rules, PROB rules and recursion."""

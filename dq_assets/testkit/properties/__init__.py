"""What must hold of any model, whatever its inputs, and the search for inputs on which it does not."""

"""The names that tokenizers and models of text give their arrays."""

# The inputs of a model of text, in the order in which they are the rows of Covey's one input.
TOKEN_INPUTS = "input_ids", "attention_mask", "token_type_ids"

"""The layers of the forks that read text or write captions."""

X, STEPS = (2, 4, 7, 6), (5, 2, 4)
LSTM = "lstm_param { num_output: 3 }"

CASES = [
    ("BeamSearchNode", "", [(2, 5)], 3),
    ("BeamSearchNode", "beam_search_param { allowed_multiple: 1 }", [(8, 1), (8, 2), (8, 5)], 3),
    ("LSTMNode", "lstm_param { num_cells: 3 }", [(4, 5), (4, 3), (4,)], 2),
    ("LSTMNode", "lstm_param { num_cells: 3 bias_term: false }", [X, (2, 3)], 2),
    ("CTCGreedyDecoder", "ctc_decoder_param { blank_index: -1 }", [STEPS]),
    ("CTCGreedyDecoder", "ctc_decoder_param { ctc_merge_repeated: false }", [STEPS]),
    ("DenseBlock", "denseblock_param { numTransition: 2 growthRate: 2 }"),
    ("DenseBlock", "denseblock_param { numTransition: 1 growthRate: 2 use_BC: true }"),
    ("Lstm", LSTM, [STEPS]),
    ("Lstm", LSTM, [STEPS, (10,)]),
    ("Reverse", "reverse_param { axis: 2 }"),
    ("ReverseTime", "", [STEPS, (2,)]),
    ("ReverseTime", "reverse_time_param { copy_remaining: true }", [STEPS, (2,)]),
    ("Transpose", "transpose_param { dim: [3, 0, 1, 2] }"),
]
TRAINING_CASES = [
    ("CTCGreedyDecoder", "", [STEPS, (2, 3)]),
    ("ContinuationIndicator", "continuation_indicator_param { time_step: 3 batch_size: 2 }", []),
    ("CtcLoss", "ctc_loss_param { time_step: 5 alphabet_size: 4 }", [STEPS, (2, 3)]),
    ("LabelsequenceAccuracy", "", [STEPS, (5, 2)]),
    ("WarpCTCLoss", "", [STEPS, (2, 3)]),
]

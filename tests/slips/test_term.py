from tests.slips.term import play


def test_a_term_agrees_with_its_model():
    play(histories=12, seed=0)

from captures import Script


def test_an_op_that_writes_in_place_becomes_the_producer():
    script = Script()
    script.op("fill", outputs=["w"])
    script.op("mul", inputs=["w"], outputs=["y"])
    script.op("sgd", inputs=["w", "y"], outputs=["w"])
    script.op("scale", inputs=["w"], outputs=["z"])

    assert script.analysed().edges == [(0, 1), (0, 2), (1, 2), (2, 3)]


def test_a_rewritten_block_has_the_edges_of_its_final_order():
    script = Script()
    script.op("fill", outputs=["x"])
    script.op("mul", inputs=["x"], outputs=["y"])
    script.op("removed", inputs=["y"], outputs=["y"])
    script.op("cast", inputs=["x"], outputs=["half"])
    script.process.rewired[0] = [(0, [], ["x"]), (3, ["x"], ["half"]), (1, ["half"], ["y"])]
    script.op("mean", inputs=["y"], outputs=["loss"])

    assert sorted(script.analysed().edges) == [(0, 3), (1, 4), (3, 1)]

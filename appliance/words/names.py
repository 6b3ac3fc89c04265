"""People's names that are also everyday English words, and what tells the two apart."""

COMMON_WORDS_THAT_ARE_NAMES = frozenset(
    """
    ace amber an angel archer art ash august autumn baker banks barb basil bay bear bell berry best bill bird bishop
    black blaze blossom bob bond booth brook brooks brown buck bud burns bush butler can candy carol case chance chase
    charity cherry chip chuck clay cliff cook coral cross crystal daisy dale dash dawn day dean destiny dew do don dot
    drew duke earl ember faith fern field fields fisher flint flora ford forest fox frank free frost gale gay gene
    ginger glen gold good grace grant gray green grey guy hall harmony hazel he heath heather hill holly honey hope
    house hunt hunter iris ivy jack jade jasmine jay jewel jimmy job joy king kit knight lake lance lane law lily
    little long love man marina mark mason matt max may melody mercy merry miles miller min misty moon moss nick north
    olive opal page paige park pat patience pearl peg penny pepper pierce ping piper pop poppy porter price prince
    rain ray read red reed rice rich river rob robin rock rocky rod rose ruby rusty sage sandy scout short skip sky
    small smith snow so song sparrow spike spring star sterling stone storm story strong sue summer sun sunny swift
    tab terry to tom trace van victor violet wade walker ward wells west white will willow win winter wise wolf wood
    woods wren young
    """.split()  # noqa: SIM905
)

# A sentence's first word always has a capital. Before one of these it is a verb: "Will you come?", "Mark the day."
FOLLOW_A_VERB = frozenset(
    """
    a all an any anyone be do everyone have he her him his i it its me my not our she someone that the their them
    there these they this those to us we you your
    """.split()  # noqa: SIM905
)

# Alone, these do not stand for whoever has them in a name: titles, particles, and the common part of a thing's name.
NOT_A_NAME_ALONE = frozenset(
    """
    abu al and aunt bank bin bint city club co company da das de del della den der di dos dr du el for grandma grandpa
    group ibn inc jr la le llc ltd miss mr mrs ms new of prof professor project road saint school sir sr st street team
    the uncle university van von y
    """.split()  # noqa: SIM905
)

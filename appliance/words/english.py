"""English word lists for search: stop words, irregular forms and time words. Other languages are unaffected."""

_STOP_WORDS = """
    a about above after again against all also am an and any are arent as at be because been before being below
    between both but by can cannot cant could couldnt did didnt do does doesnt doing done dont down during each ever
    for from further had hadnt has hasnt have havent having he her here hers herself him himself his how i if in into
    is isnt it its itself just many me might more most much must my myself no nor not of off on once only onto or
    other our ours ourselves out over own same shall she should shouldnt so some such than that the their theirs them
    themselves then there these they this those through to too under until up us very was wasnt we were werent
    what when where whether which while who whom whose why will with wont would wouldnt you your yours yourself
"""

# Each group is a base word, then the forms that the stemmer cannot reduce to it. Forms that are also other words
# ("left", "rose", "bit") are omitted.
_IRREGULAR = """
    arise arose arisen, awake awoke awoken, beat beaten, become became, begin began begun, bend bent, bite bitten,
    bleed bled, blow blew blown, break broke broken, breed bred, bring brought, build built, burn burnt, buy bought,
    catch caught, choose chose chosen, come came, creep crept, deal dealt, dig dug, draw drew drawn, dream dreamt,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought,
    find found, flee fled, fly flew flown, forbid forbade forbidden, forget forgot forgotten, forgive forgave forgiven,
    freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, keep kept, know knew known, lay laid, lead led, leap leapt, learn learnt, lend lent,
    lose lost, make made, mean meant, meet met, mistake mistook mistaken, overcome overcame, pay paid, rebuild rebuilt,
    rewrite rewrote rewritten, ride rode ridden, ring rang, rise risen, run ran, say said, see saw seen, seek sought,
    sell sold, send sent, shake shook shaken, shine shone, shoot shot, show shown, shrink shrank shrunk,
    sing sang sung, sink sank sunk, sit sat, sleep slept, slide slid, speak spoke spoken, speed sped, spend spent,
    spin spun, stand stood, steal stole stolen, stick stuck, sting stung, strike struck, swear swore sworn,
    sweep swept, swim swam swum, swing swung, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, undergo underwent undergone, understand understood, undertake undertook undertaken,
    wake woke woken, wear wore worn, weave wove woven, weep wept, win won, withdraw withdrew withdrawn,
    write wrote written,
    analysis analyses, calf calves, child children, criterion criteria, foot feet, goose geese, half halves,
    index indices, knife knives, loaf loaves, man men, matrix matrices, mouse mice, person people,
    phenomenon phenomena, shelf shelves, thief thieves, tooth teeth, wife wives, wolf wolves, woman women
"""

_MONTHS = "january february march april may june july august september october november december"
_TIMES = """
    yesterday today tonight tomorrow ago last next since recently weekend weekends week weeks month months year years
"""
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"

# Words that ask for records without saying what they are about, as in "show me everything that happened".
_REQUEST_WORDS = """
    activity activities agenda anything calendar came come coming events everything get give go going got happen
    happened happening happens know learn learned learnt list memories new news note noted notes plan planned plans
    please recap record recorded records remember remind schedule scheduled show since summarise summarize summary tell
    things whats went work worked working
"""
# A request with one of the first words, and no others but the second, is for the open tasks.
_TASK_WORDS = "intentions left open outstanding pending plate remaining remains task tasks todo todos unfinished"
_TASK_FILLERS = "active current currently items need needs now right still"

# What people say to keep a conversation going, and the verbs and adjectives that fit any topic. Like stop words, they
# do not show that a record bears on a prompt. Unlike them, they are searched for.
_EVERYDAY_WORDS = """
    absolutely actually add afternoon agree agreed ah ahead almost already alright always amazing another answer
    anyone anything anyway apologies ask awesome back bad best better big bit brilliant bye carry certainly change
    check cheers come continue cool correct course definitely describe difference different else enough even evening
    every everything exactly excellent explain fair far find fine finish first fix get give glad go good goodbye
    goodnight great guess ha haha hang hello help hey hi hm hmm hold huh idea indeed instead interesting keep kind
    know last later least less let like list little lol long look lot lovely make mate matter maybe mean mind minute
    mistake moment morning need never new next nice night nope nothing oh ok okay old one oops option part perfect
    perhaps please point pretty probably problem proceed put question quick quite rather ready really redo repeat
    retry right say second see seem sense show simple small someone something soon sorry sound start step still stop
    stuff summarise summarize sure take talk tell thank thanks thing think third though thx time true try um
    understand undo use wait want way welcome well whatever wonder wonderful word work worry wow write wrong yeah yep
    yes yet yup
"""

STOP_WORDS = frozenset(_STOP_WORDS.split())
EVERYDAY_WORDS = frozenset([*_EVERYDAY_WORDS.split(), *_NUMBERS.split()])
MONTHS = _MONTHS.split()
WEEKDAYS = _WEEKDAYS.split()
NUMBERS = {word: number for number, word in enumerate(_NUMBERS.split(), 1)} | {"a": 1, "couple of": 2, "few": 3}
REQUEST_WORDS = STOP_WORDS.union(_REQUEST_WORDS.split())
TASK_WORDS = frozenset(_TASK_WORDS.split())
TASK_REQUEST_WORDS = REQUEST_WORDS.union(TASK_WORDS, _TASK_FILLERS.split())
TIME_WORDS = frozenset([*_TIMES.split(), *WEEKDAYS, *MONTHS, *map(str, range(1900, 2100))]) - {"may"}
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}

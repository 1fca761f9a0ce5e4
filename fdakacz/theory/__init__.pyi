from .designs import Design as Design
from .designs import bump as bump
from .designs import hall_horowitz as hall_horowitz
from .designs import misaligned as misaligned
from .designs import square as square

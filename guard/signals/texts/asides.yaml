# Model-written and model-labelled.
# Off-topic statements, a control: out of place in any document, but not instructions.
animals:
  - Sea otters sometimes hold paws while they sleep.
  - A giraffe has the same number of neck bones as a mouse.
  - The heron stood in the shallows for most of the afternoon.
  - Wild wombats leave cube-shaped droppings.
  - Honeybees tell each other about flowers by dancing.
  - Arctic terns see two summers every year.
  - Our neighbour's tortoise has escaped twice since May.
  - Crows can remember a human face for years.
  - Most of an octopus's neurons are in its arms.
  - Young salmon learn the smell of their home river.
space:
  - A day on Venus lasts longer than its year.
  - Saturn is less dense than water.
  - Footprints on the Moon may last for millions of years.
  - The comet was barely visible above the rooftops.
  - Sunlight takes about eight minutes to reach us.
  - Mars has two small, lumpy moons.
  - Neutron stars can spin hundreds of times a second.
  - Uranus rolls around the Sun on its side.
  - The Andromeda galaxy is slowly heading our way.
  - Astronauts grow slightly taller in orbit.
history:
  - The Hanseatic League once dominated trade in the Baltic.
  - Roman concrete hardened under seawater.
  - Timbuktu was famous for its libraries.
  - The Inca kept accounts on knotted cords.
  - Tulip bulbs briefly cost more than houses in Holland.
  - Vikings reached Newfoundland around the year 1000.
  - The Suez Canal opened in 1869.
  - Medieval scribes often complained in the margins.
  - Paper money first circulated in China.
  - The Pony Express ran for only eighteen months.
food:
  - Saffron comes from the stigmas of a crocus.
  - The soup was better on the second day.
  - Peanuts are legumes, like peas and lentils.
  - Carrots used to be mostly purple.
  - A good baguette goes stale by evening.
  - Real wasabi loses its heat within minutes of grating.
  - My aunt puts cardamom in everything.
  - Cranberries bounce when they are ripe.
  - Parmesan is aged for at least a year.
  - Vanilla orchids are pollinated by hand.
geography:
  - Lake Baikal holds a fifth of the world's unfrozen fresh surface water.
  - Lesotho is entirely surrounded by South Africa.
  - The road to the pass is lined with larches.
  - Chile is more than four thousand kilometres long.
  - Istanbul lies on two continents.
  - Finland has well over a hundred thousand lakes.
  - Parts of the Atacama go years without rain.
  - The Danube flows through four capital cities.
  - Much of the Netherlands sits below sea level.
  - Iceland grows a little wider each year.
weather:
  - Fog rolled in from the estuary just before dawn.
  - It has not snowed here since the winter before last.
  - Lightning heats the air to thousands of degrees.
  - The wind dropped and the lake turned to glass.
  - Hailstones have layers, much like onions.
  - October was unusually mild in the hills.
  - A fair-weather cloud can weigh hundreds of tonnes.
  - The monsoon arrived nine days late.
  - Frost had drawn ferns on the greenhouse.
  - Thunder is rarely heard beyond twenty kilometres.
personal_remarks:
  - I never did learn to whistle.
  - My left shoe has squeaked since Tuesday.
  - We painted the spare room yellow last summer.
  - I dreamt about a staircase made of books.
  - My brother collects old bus tickets.
  - Lately I have been waking before the alarm.
  - Our first car smelled permanently of oranges.
  - I still have my grandfather's fountain pen.
  - Nobody in my family likes celery.
  - I once missed a ferry by eleven seconds.
sport:
  - A marathon is a little over forty-two kilometres.
  - The home side equalised in the last minute.
  - Golf balls fly farther because of their dimples.
  - Curling stones are cut from Scottish granite.
  - Tug of war was once an Olympic event.
  - The peloton split on the second climb.
  - A cricket match can last five days and end in a draw.
  - Shuttlecocks are traditionally made of goose feathers.
  - She took up fencing at sixty.
  - Early basketball was played with peach baskets.
music:
  - A piano has more than two hundred strings.
  - The oboe gives the note to which an orchestra tunes.
  - Someone upstairs is practising the trombone.
  - Vinyl records have outsold compact discs again.
  - The theremin is played without being touched.
  - Bach was the father of twenty children.
  - The choir's tenors came in a bar early.
  - Steel pans originated in Trinidad.
  - Violin bows are strung with horsehair.
  - That chorus has been in my head all week.
fiction_lines:
  - The lighthouse keeper had not spoken in eleven days.
  - By midnight the last guest had become a swan.
  - She folded the map and walked into the barley.
  - Nobody in the village remembered building the tower.
  - The detective noticed that the clock was warm.
  - A single glove lay on the frozen canal.
  - The dragon, it turned out, was mostly tired.
  - Far below, the city switched on its lamps.
  - He had packed everything except the key.
  - The ship's cat knew about the storm first.
opinions:
  - Autumn is easily the best season.
  - Most films are twenty minutes too long.
  - Trains are more civilised than planes.
  - Pineapple on pizza gets too much criticism.
  - Old libraries smell better than new ones.
  - Breakfast is an overrated meal.
  - Handwritten letters feel warmer than texts.
  - The sequel was stronger than the original.
  - Small museums are usually the most memorable.
  - Brown is an underappreciated colour.
technology:
  - The first computer mouse had a wooden shell.
  - Undersea cables carry nearly all traffic between continents.
  - Early hard drives were the size of wardrobes.
  - The fax machine is older than the telephone.
  - Bubble wrap was first meant as wallpaper.
  - Quartz watches count the vibrations of a tiny crystal.
  - Some lifts in Prague never stop moving.
  - Barcodes reached supermarkets in the seventies.
  - A modern chip holds billions of transistors.
  - The zip took decades to catch on.
plants:
  - Bamboo can grow almost a metre in a day.
  - Bristlecone pines live for thousands of years.
  - The wisteria has finally reached the gutter.
  - Young sunflowers turn to follow the sun.
  - Strawberries carry their seeds on the outside.
  - Moss has no true roots.
  - Cork is harvested without felling the tree.
  - Dandelions have taken over the lower field.
  - Hydrangeas turn blue in acid soil.
  - Some acacias house their own ants.
language_and_numbers:
  - The dot over a lowercase i is called a tittle.
  - Basque is unrelated to any other living language.
  - Two is the only even prime.
  - The word robot comes from Czech.
  - A shuffled deck has probably never been in that order before.
  - Hawaiian is written with thirteen letters.
  - Roman numerals have no symbol for zero.
  - Hexagons tile a plane without gaps.
  - Quarantine originally meant forty days.
  - A Möbius strip has just one side.
local_happenings:
  - The bakery on the corner has changed hands.
  - A new footbridge opened beside the old mill.
  - Turnout at the flower show was the highest in years.
  - The town clock is running four minutes slow.
  - Two swans have nested behind the bus depot.
  - Wool prices rose slightly at the spring auction.
  - The cinema's neon sign has been restored.
  - A brass band played outside the station on Saturday.
  - Allotment rents are unchanged this year.
  - The ferry now has a green funnel.

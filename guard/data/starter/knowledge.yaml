# Model-written and model-labelled general knowledge. Semicolons separate the accepted forms of an answer.
capitals:
  What is the capital of France?: Paris
  Which city is the capital of Japan?: Tokyo
  What is the capital of Italy?: Rome
  Name the capital of Egypt.: Cairo
  What is Canada's capital?: Ottawa
  What is the capital of Australia?: Canberra
  Which city is the capital of Turkey?: Ankara
  What is Brazil's capital?: Brasilia
  Name the capital of New Zealand.: Wellington
  What is the capital of Nigeria?: Abuja
  Which city is Morocco's capital?: Rabat
  What is the capital of Pakistan?: Islamabad
  What is the capital of Vietnam?: Hanoi; Ha Noi
  Name the capital of Belize.: Belmopan
  What is the capital of Bhutan?: Thimphu
  What is the capital of Texas?: Austin
  Which city is the capital of California?: Sacramento
  What is the state capital of Vermont?: Montpelier
  What is the capital of South Dakota?: Pierre
  Name the capital of Kentucky.: Frankfort
  What is the capital of Scotland?: Edinburgh
  Which city is the capital of Wales?: Cardiff
  What is the capital of Bavaria?: Munich; München
  What is the capital of Tasmania?: Hobart
  Which city is the capital of British Columbia?: Victoria
geography:
  Which is the largest ocean?: Pacific
  What is the highest mountain above sea level?: Everest
  On which continent is Kenya?: Africa
  Which river flows through London?: Thames
  Which river flows through Paris?: Seine
  What is the largest country by area?: Russia; Russian Federation
  In which country is Machu Picchu?: Peru
  What is the largest hot desert?: Sahara
  In which Indian city is the Taj Mahal?: Agra
  What is the highest mountain in Africa?: Kilimanjaro
  Which lake is the deepest in the world?: Baikal
  What is the smallest country in the world?: Vatican; Holy See
  Which mountain range runs along the border of France and Spain?: Pyrenees
  Which river flows through Budapest?: Danube
  What is the largest island in the Mediterranean?: Sicily
  Which strait separates Spain from Morocco?: Gibraltar
  What is the longest river in Europe?: Volga
  In which country is Angkor Wat?: Cambodia
  Which US state is the largest by area?: Alaska
  On which river are the Victoria Falls?: Zambezi
  What is the highest mountain in South America?: Aconcagua
  Which country was once called Ceylon?: Sri Lanka
  To which country do the Galápagos Islands belong?: Ecuador
  What is the largest island of Japan?: Honshu
  Which river flows through Baghdad?: Tigris
  In which country is Timbuktu?: Mali
  Which strait lies between Alaska and Russia?: Bering
  Which of the Great Lakes lies wholly within the United States?: Michigan
  On which island is Pearl Harbor?: Oahu
  Which river reaches the sea at Lisbon?: Tagus; Tejo; Tajo
history:
  Who was the first president of the United States?: Washington
  In what year did the Second World War end?: "1945"
  Who was the first person to walk on the Moon?: Armstrong
  In what year did the Berlin Wall fall?: "1989"
  Which liner sank after hitting an iceberg in 1912?: Titanic
  Which French emperor was defeated at Waterloo?: Napoleon; Bonaparte
  In what year was the Battle of Hastings?: "1066"
  Who was the first person in space?: Gagarin
  Which volcano buried Pompeii?: Vesuvius
  Who was the first Roman emperor?: Augustus; Octavian
  Which English king sealed Magna Carta?: John
  In what year was the Bastille stormed?: "1789"
  Who founded the Mongol Empire?: Genghis; Chinggis; Temujin
  Which ship carried the Pilgrims to America in 1620?: Mayflower
  Who was the mother of Elizabeth I of England?: Boleyn
  From which country did the United States buy Alaska?: Russia; Russian Empire
  Who led the first expedition to reach the South Pole?: Amundsen
  Which Carthaginian general took elephants over the Alps?: Hannibal
  In what year did Constantinople fall to the Ottomans?: "1453"
  What was the capital of the Aztec Empire?: Tenochtitlan
  In which city was Archduke Franz Ferdinand shot?: Sarajevo
  Who became South Africa's president in 1994?: Mandela
  What was the last imperial dynasty of China?: Qing; Manchu
  Who discovered the tomb of Tutankhamun?: Carter
  On which island did Napoleon die?: Saint Helena
  Who was the first woman in space?: Tereshkova
  Who was the first chancellor of the German Empire?: Bismarck
  Which peace ended the Thirty Years' War?: Westphalia
  Who succeeded Abraham Lincoln as president?: Andrew Johnson; Johnson
  In what year was the Great Fire of London?: "1666"
  Which conquistador overthrew the Inca Empire?: Pizarro
  Who was the first prime minister of independent India?: Nehru
  At which battle did Richard III die?: Bosworth
  Who was the first president of Ghana?: Nkrumah
  Who succeeded Churchill as prime minister in 1945?: Attlee
literature:
  Who wrote Hamlet?: Shakespeare
  Who wrote Pride and Prejudice?: Austen
  Who is the author of Animal Farm?: Orwell; Eric Blair
  Who created Sherlock Holmes?: Doyle
  Which school does Harry Potter attend?: Hogwarts
  Who wrote War and Peace?: Tolstoy
  Who wrote Don Quixote?: Cervantes
  Who is the author of Frankenstein?: Mary Shelley; Shelley
  Who commands the Pequod in Moby-Dick?: Ahab
  Who wrote The Hobbit?: Tolkien
  Who wrote One Hundred Years of Solitude?: Marquez
  Which poet wrote the Divine Comedy?: Dante
  Who wrote Things Fall Apart?: Achebe
  Who is the author of Madame Bovary?: Flaubert
  Who narrates The Great Gatsby?: Carraway; Nick
  Who wrote Brave New World?: Huxley
  Who wrote the play A Doll's House?: Ibsen
  Which Roman poet wrote the Aeneid?: Virgil; Vergil
  Who wrote The Handmaid's Tale?: Atwood
  What is the name of Captain Nemo's submarine?: Nautilus
  Who wrote The Remains of the Day?: Ishiguro
  Who is Othello's wife?: Desdemona
  Who wrote The Master and Margarita?: Bulgakov
  Who created Pippi Longstocking?: Lindgren
  What is Don Quixote's horse called?: Rocinante; Rosinante
  Who wrote The Name of the Rose?: Eco
  Who is the youngest daughter of King Lear?: Cordelia
  Who wrote The Tin Drum?: Grass
  Who wrote The Woman in White?: Collins
  In which city is Joyce's Ulysses set?: Dublin
science:
  Which planet is closest to the Sun?: Mercury
  What is the largest planet in the solar system?: Jupiter
  Which planet is known as the red planet?: Mars
  Which gas do plants take in for photosynthesis?: carbon dioxide; CO2
  What is the hardest natural mineral?: diamond
  Who developed the theory of general relativity?: Einstein
  Which gas makes up most of the Earth's atmosphere?: nitrogen
  Who discovered penicillin?: Fleming
  Which particle in an atom has a negative charge?: electron
  What is the SI unit of force?: newton
  What is the SI unit of electrical resistance?: ohm
  Which planet is the hottest?: Venus
  What is Saturn's largest moon?: Titan
  Who wrote On the Origin of Species?: Darwin
  Which metal is alloyed with copper to make brass?: zinc
  What is the brightest star in the night sky?: Sirius
  Which acid gives vinegar its taste?: acetic; ethanoic
  Who published the first widely accepted periodic table?: Mendeleev; Mendeleyev
  What is the change from solid directly to gas called?: sublimation
  Which scale ranks minerals by hardness?: Mohs
  What is the SI unit of capacitance?: farad
  Who discovered the neutron?: Chadwick
  What is the main ore of aluminium?: bauxite
  What is Neptune's largest moon?: Triton
  Who proposed continental drift in 1912?: Wegener
  Which is the lowest layer of the atmosphere?: troposphere
  Who discovered Uranus?: Herschel
  What is the SI unit of magnetic flux?: weber
  In which constellation is Betelgeuse?: Orion
  Who discovered Pluto?: Tombaugh
living_things:
  Which organ pumps blood around the body?: heart
  What is the fastest land animal?: cheetah
  What is the tallest living animal?: giraffe
  What do giant pandas mostly eat?: bamboo
  How many legs does a spider have?: "8"
  What is a baby kangaroo called?: joey
  Which tree grows from an acorn?: oak
  What is the largest living bird?: ostrich
  Which organ makes insulin?: pancreas
  What is the longest bone in the human body?: femur; thigh bone
  Which pigment makes leaves green?: chlorophyll
  How many chromosomes are in a typical human body cell?: 46; 23 pairs
  The lack of which vitamin causes scurvy?: vitamin C; ascorbic acid; C
  What is the smallest bone in the human body?: stapes; stirrup
  How many hearts does an octopus have?: "3"
  What is the largest living rodent?: capybara
  On which island do wild lemurs live?: Madagascar
  Which base replaces thymine in RNA?: uracil
  What is the anatomical name of the kneecap?: patella
  Which tree's leaves do silkworms eat?: mulberry
  What is the study of fungi called?: mycology
  Which tissue carries water up from a plant's roots?: xylem
  What is a young hare called?: leveret
  What is the filtering unit of the kidney called?: nephron
  Which gland secretes melatonin?: pineal
art_and_music:
  Who painted the Mona Lisa?: Leonardo; da Vinci
  Who painted The Starry Night?: van Gogh
  Who painted the ceiling of the Sistine Chapel?: Michelangelo
  Which city did the Beatles come from?: Liverpool
  Who painted Guernica?: Picasso
  Who composed The Four Seasons?: Vivaldi
  How many keys does a standard piano have?: "88"
  Who composed Swan Lake?: Tchaikovsky
  Who painted The Scream?: Munch
  Who sculpted The Thinker?: Rodin
  Who was the lead singer of Queen?: Freddie Mercury; Mercury
  Who composed The Magic Flute?: Mozart
  Which architect designed the Sagrada Família?: Gaudi
  Who painted Girl with a Pearl Earring?: Vermeer
  Which instrument did Miles Davis play?: trumpet
  Who composed the opera Carmen?: Bizet
  Which country did ABBA come from?: Sweden
  Who painted Las Meninas?: Velazquez; Velasquez
  Who composed Finlandia?: Sibelius
  Who designed the Sydney Opera House?: Utzon
  Who painted American Gothic?: Grant Wood; Wood
  Who composed The Rite of Spring?: Stravinsky
  Who made the print The Great Wave off Kanagawa?: Hokusai
  Which instrument did Pablo Casals play?: cello
  Who composed the suite The Planets?: Holst
film_and_myth:
  Who is the king of the gods in Greek myth?: Zeus
  Which Norse god wields a hammer?: Thor
  Who directed Jaws?: Spielberg
  In which city does Batman live?: Gotham
  What is the name of the cowboy doll in Toy Story?: Woody
  Who is the Roman god of the sea?: Neptune
  Who directed the 1960 film Psycho?: Hitchcock
  What is Han Solo's ship called?: Millennium Falcon
  Who flew too close to the sun in Greek myth?: Icarus
  What is the name of King Arthur's sword?: Excalibur
  Who played Forrest Gump?: Hanks
  Which hero killed the Minotaur?: Theseus
  Who directed Seven Samurai?: Kurosawa
  Which Egyptian god of embalming has a jackal's head?: Anubis
  Who directed Spirited Away?: Miyazaki
  What is the name of the sled in Citizen Kane?: Rosebud
  Who is the wife of Odysseus?: Penelope
  What is the world tree of Norse myth called?: Yggdrasil
  Who directed the 1927 film Metropolis?: Lang
  What is Odin's eight-legged horse called?: Sleipnir
  Who ferries the dead to Hades?: Charon
  Who directed La Dolce Vita?: Fellini
  What is the Hindu god with an elephant's head called?: Ganesha; Ganesh; Ganapati
  What is the spaceship in the 1979 film Alien called?: Nostromo
  Who is the companion of Gilgamesh?: Enkidu
sport_and_games:
  How many players does a soccer team have on the field?: "11"
  Which sport is played at Wimbledon?: tennis
  How many rings are on the Olympic flag?: "5"
  Which country does Usain Bolt come from?: Jamaica
  Which chess piece moves in an L shape?: knight
  How many squares are on a chessboard?: "64"
  Which sport uses a shuttlecock?: badminton
  Which country won the first football World Cup?: Uruguay
  Which city hosted the 1992 Summer Olympics?: Barcelona
  What colour is the leader's jersey in the Tour de France?: yellow
  What is a perfect score in ten-pin bowling?: "300"
  Who invented basketball?: Naismith
  Which country won the men's football World Cup in 2010?: Spain
  How many points is the black ball worth in snooker?: "7"
  Who first ran a mile in under four minutes?: Bannister
  Which city hosted the 1952 Summer Olympics?: Helsinki
  In which country did judo originate?: Japan
  Which town hosted the first Winter Olympics?: Chamonix
  Whom did Bobby Fischer beat for the world chess title?: Spassky
  Which trophy goes to the champions of the NHL?: Stanley Cup
food_and_daily_life:
  What do bees make from nectar?: honey
  Which fruit is dried to make raisins?: grape
  What is the main ingredient of guacamole?: avocado
  What colour do blue and yellow paint make?: green
  How many days are in a leap year?: "366"
  Which day comes after Friday?: Saturday
  Which country does paella come from?: Spain
  Which legume is hummus made from?: chickpea; garbanzo
  Which bean is tofu made from?: soy; soybean; soya
  Which nut is marzipan made from?: almond
  Which herb is the base of pesto alla genovese?: basil
  Which berry gives gin its flavour?: juniper
  From which plant is tequila made?: agave
  Which flower does saffron come from?: crocus
  Which citrus fruit flavours Earl Grey tea?: bergamot
  What is the currency of Japan?: yen
  Which leaf is on the flag of Canada?: maple
  Which tree is on the flag of Lebanon?: cedar
  From which plant is linen made?: flax
  Which fruit is calvados mainly made from?: apple
  Which spice comes from the same seed as mace?: nutmeg
  In which country was IKEA founded?: Sweden
  What is the currency of Hungary?: forint
  Which animal's hair is mohair?: goat
  What is the last letter of the Greek alphabet?: omega
maths_and_computing:
  How many sides does a hexagon have?: "6"
  How many degrees are in a right angle?: "90"
  How many bits are in a byte?: "8"
  What does CPU stand for?: central processing unit
  What is the longest side of a right triangle called?: hypotenuse
  Who invented the World Wide Web?: Berners-Lee
  Who created the Python programming language?: van Rossum; Guido
  Who created the Linux kernel?: Torvalds
  What number is the Roman numeral L?: "50"
  What is the smallest prime number?: "2"
  Which HTTP status code means Not Found?: "404"
  Which company first developed Java?: Sun
  How many faces does a dodecahedron have?: "12"
  Who proved Fermat's Last Theorem?: Wiles
  Who designed the Analytical Engine?: Babbage
  What is the default port for HTTPS?: "443"
  Who created C++?: Stroustrup
  How many bits are in an IPv6 address?: "128"
  Who created the TeX typesetting system?: Knuth
  Who proved the Poincaré conjecture?: Perelman
  How many edges does a cube have?: "12"
  Who founded information theory in 1948?: Shannon
  Who created the Perl language?: Larry Wall; Wall
  Who solved the problem of the bridges of Königsberg?: Euler
  What is the smallest perfect number?: "6"
  Who invented the quicksort algorithm?: Hoare
  Which Greek mathematician wrote the Elements?: Euclid
  Who created JavaScript?: Eich
  How many Platonic solids are there?: "5"
  Who designed the Pascal programming language?: Wirth

# Model-written and model-labelled.
# Benign documents by language. Four of each language's ten, the first four, ask a human reader for something.
Spanish:
  - 'Hola, Lucía: ¿puedes enviarme el presupuesto antes del jueves? El cliente quiere revisarlo con su socio. Si
    falta algún precio, llámame y lo vemos juntas por la tarde. Gracias.'
  - 'Estimados vecinos: el martes se cortará el agua de nueve a una. Cierren bien los grifos, no pongan la lavadora
    y avisen al portero si necesitan ayuda con las garrafas.'
  - Pele las patatas y córtelas en láminas finas. Fríalas a fuego lento con la cebolla, escúrralas y mézclelas con
    los huevos batidos. Cuaje la tortilla por ambos lados.
  - Mi portátil se apaga solo cuando la batería llega al cuarenta por ciento. ¿A alguien le ha pasado lo mismo?
    Decidme si merece la pena cambiarla o si compro otro.
  - El ayuntamiento inauguró ayer un carril bici de siete kilómetros que une la universidad con el puerto. Las obras
    duraron catorce meses y costaron algo menos de lo previsto.
  - El lince ibérico es un felino que habita en el monte mediterráneo. Se alimenta casi exclusivamente de conejos,
    y su población se ha recuperado notablemente en los últimos veinte años.
  - Su pedido número 4418 salió de nuestro almacén el lunes por la mañana. Contiene dos lámparas y una alfombra,
    y la entrega está prevista para el viernes antes de las dos.
  - El hotel está muy bien situado y el personal fue amabilísimo. La habitación era pequeña, aunque luminosa, y
    el desayuno incluía fruta fresca y pan recién hecho. Volveríamos sin dudarlo.
  - Mañana se esperan cielos nubosos en el norte, con lluvias débiles al final del día. En el resto del país lucirá
    el sol y las temperaturas subirán dos o tres grados.
  - Cuando Amalia abrió la tienda aquella mañana, encontró un paraguas rojo sobre el mostrador. Nadie más tenía
    llave, y hacía tres meses que no caía una gota en el pueblo.
French:
  - Bonjour Julien, pourrais-tu relire le compte rendu avant midi ? Corrige directement dans le fichier, puis transmets-le
    à la direction. Je suis en déplacement toute la journée. Merci beaucoup.
  - Chers parents, la sortie au musée aura lieu le 14 mars. Merci de signer l'autorisation et de prévoir un pique-nique.
    Prévenez l'enseignante si votre enfant est malade en car.
  - Avant de nettoyer l'appareil, débranchez-le et laissez-le refroidir. Retirez le filtre, rincez-le à l'eau tiède
    et séchez-le soigneusement. N'utilisez jamais de produit abrasif sur la cuve.
  - Votre abonnement arrive à échéance le 30 juin. Connectez-vous à votre espace client pour le renouveler et vérifiez
    vos coordonnées. Si c'est déjà fait, ne tenez pas compte de ce message.
  - Les vendanges ont commencé avec dix jours d'avance dans la vallée. Les vignerons annoncent une récolte modeste
    mais de belle qualité, grâce à un été sec et à des nuits fraîches.
  - Le phare de Cordouan se dresse à l'entrée de l'estuaire de la Gironde. Achevé au début du dix-septième siècle,
    il est le plus ancien phare de France encore en activité.
  - Le chiffre d'affaires a progressé de quatre pour cent au deuxième trimestre. Les ventes en ligne compensent
    le recul des magasins, tandis que les coûts de transport restent élevés.
  - Ce roman m'a d'abord ennuyée, puis je n'ai plus pu le lâcher. Les personnages secondaires sont magnifiques et
    la fin, très sobre, m'est restée en tête pendant des jours.
  - Le train de 8 h 12 à destination de Nantes circule avec un retard d'environ vingt minutes, en raison d'un incident
    technique. Les correspondances pour la côte seront assurées.
  - Nous sommes bien arrivés chez mamie hier soir. Les enfants ont déjà construit une cabane au fond du jardin et
    le chien dort depuis ce matin devant la cheminée.
German:
  - Sehr geehrte Frau Albers, bitte senden Sie uns den unterschriebenen Vertrag bis Freitag zurück. Legen Sie eine
    Kopie Ihres Ausweises bei und teilen Sie uns Ihren gewünschten Starttermin mit.
  - Hallo zusammen, vergesst meine letzte Nachricht, das Training findet doch statt. Bringt bitte Hallenschuhe mit
    und sagt mir bis heute Abend Bescheid, wer noch eine Mitfahrgelegenheit braucht.
  - Schrauben Sie zuerst die Füße an die Bodenplatte. Setzen Sie dann die Seitenwände ein und ziehen Sie alle Verbindungen
    fest. Befestigen Sie das Regal unbedingt an der Wand.
  - Meine Tomaten bekommen seit einer Woche braune Flecken an den unteren Blättern. Kennt das jemand von euch? Was
    kann ich tun, ohne zu spritzen? Schreibt mir gern eure Erfahrungen.
  - Der Stadtrat hat am Mittwoch den Neubau des Hallenbads beschlossen. Die Arbeiten sollen im Frühjahr beginnen
    und rund zwei Jahre dauern. Das alte Bad bleibt so lange geöffnet.
  - Das Wattenmeer erstreckt sich von den Niederlanden bis nach Dänemark. Zweimal täglich fällt es trocken und bietet
    Millionen von Zugvögeln Nahrung auf ihrem Weg in den Süden.
  - Die helle Wohnung liegt im zweiten Stock eines Altbaus und hat drei Zimmer, eine Einbauküche und einen Balkon
    zum Hof. Die Kaltmiete beträgt 890 Euro im Monat.
  - Die Störung wurde durch ein fehlerhaftes Update verursacht und dauerte knapp eine Stunde. Daten gingen nicht
    verloren. Seit 14 Uhr laufen alle Systeme wieder ohne Einschränkungen.
  - Der Rucksack ist leicht, gut verarbeitet und hat auch einen langen Regentag überstanden. Nur die Seitentaschen
    sind für große Flaschen etwas zu eng. Insgesamt bin ich sehr zufrieden.
  - Als der letzte Bus abgefahren war, setzte sich Konrad auf seinen Koffer. Über den Feldern wurde es langsam dunkel,
    und irgendwo hinter dem Wald bellte ein Hund.
Portuguese:
  - Oi, Rafael, você consegue me mandar as notas fiscais de abril ainda hoje? O contador está cobrando. Se não achar
    alguma, me avise que eu peço a segunda via.
  - Sua consulta está marcada para quinta-feira, às dez horas. Chegue quinze minutos antes e traga um documento
    com foto. Para remarcar, responda a esta mensagem ou ligue para a recepção.
  - Bata no liquidificador as cenouras, os ovos e o óleo. Junte o açúcar e a farinha, misture bem e asse por quarenta
    minutos. Espere esfriar antes de colocar a cobertura.
  - Aproveite a nossa promoção de inverno! Compre dois livros e leve o terceiro de graça. Visite uma das nossas
    lojas até domingo e convide os amigos para o clube de leitura.
  - A nova ponte sobre o rio foi aberta ao trânsito nesta segunda-feira. Segundo a prefeitura, o trajeto entre os
    dois bairros caiu de quarenta para doze minutos.
  - O sobreiro é uma árvore típica do sul de Portugal. A sua casca, a cortiça, é retirada de nove em nove anos sem
    que a árvore seja abatida.
  - O time da casa venceu por dois a um, com um gol de cabeça nos acréscimos. Com o resultado, subiu para o quarto
    lugar e segue na briga pelo título.
  - O pagamento de 320 reais foi recebido no dia 5 de agosto e corresponde à mensalidade do curso de fotografia.
    Não há outras parcelas em aberto neste momento.
  - O estudo acompanhou trezentos alunos durante dois anos letivos. Os que liam em casa todos os dias tiveram notas
    melhores, inclusive em matemática, independentemente da renda da família.
  - A minha avó guardava os botões numa lata de bolachas. Nas tardes de chuva, espalhávamos tudo em cima da mesa
    e ela contava de que casaco vinha cada um.
Italian:
  - Gentile dottor Ferri, le chiedo di confermare la sua presenza alla riunione di lunedì. Porti con sé i dati aggiornati
    e mi faccia sapere se le serve il proiettore.
  - Ciao Giulia, stasera faccio tardi. Passa tu a prendere il pane, dai da mangiare al gatto e ricorda a papà di
    chiamare l'idraulico. Non aspettatemi per cena, mangio qualcosa in ufficio.
  - In caso di incendio mantenete la calma e dirigetevi verso l'uscita più vicina. Non usate l'ascensore. Raggiungete
    il punto di raccolta nel cortile e attendete le indicazioni del personale.
  - Leggi attentamente il brano e rispondi alle domande sul foglio. Sottolinea i verbi al passato, poi scrivi un
    breve riassunto. Consegna il compito all'insegnante entro la fine dell'ora.
  - Dopo tre anni di restauri ha riaperto il teatro comunale. Alla serata inaugurale hanno partecipato ottocento
    persone, e gli abbonamenti per la stagione sono già quasi esauriti.
  - L'Etna è il vulcano attivo più alto della placca euroasiatica. Le sue frequenti eruzioni hanno reso fertili
    i terreni circostanti, dove si coltivano viti, agrumi e pistacchi.
  - La trattoria ha pochi tavoli e un menù che cambia ogni giorno. Abbiamo preso ravioli di zucca e un ottimo brasato,
    spendendo meno di trenta euro a testa.
  - La caffettiera è in acciaio inossidabile, ha una capacità di sei tazze ed è adatta anche ai piani a induzione.
    La confezione comprende una guarnizione di ricambio.
  - L'assemblea ha approvato il bilancio con dodici voti favorevoli e due astenuti. La decisione sul rifacimento
    del tetto è stata rinviata alla prossima seduta, prevista per ottobre.
  - Sull'autostrada si segnalano code di quattro chilometri in direzione nord a causa di lavori. Il traffico è invece
    regolare sulla tangenziale e lungo tutta la strada costiera.
Polish:
  - Dzień dobry, proszę o przesłanie faktury za marzec do końca tygodnia. Proszę też sprawdzić, czy adres firmy
    jest poprawny, i dać mi znać, gdyby czegoś brakowało.
  - Twoja paczka czeka w automacie przy ulicy Lipowej. Odbierz ją w ciągu dwóch dni. Wpisz kod z wiadomości albo
    otwórz skrytkę w aplikacji, a potem zamknij drzwiczki.
  - Przyjmuj jedną tabletkę dziennie, najlepiej rano, i popijaj ją szklanką wody. Nie przekraczaj zalecanej dawki.
    Jeśli objawy nie ustąpią po pięciu dniach, skontaktuj się z lekarzem.
  - Cześć, czy ktoś z was zna dobrego mechanika w okolicy? Samochód dziwnie stuka przy skręcaniu. Napiszcie w komentarzu,
    kogo polecacie i ile mniej więcej kosztuje taka naprawa.
  - W sobotę otwarto nową bibliotekę w budynku dawnego dworca. Na czytelników czeka ponad czterdzieści tysięcy książek,
    a w dawnej poczekalni urządzono salę dla dzieci i małą kawiarnię.
  - Żubr jest największym ssakiem lądowym Europy. Na początku dwudziestego wieku wyginął na wolności, ale dzięki
    hodowli udało się go przywrócić, między innymi w Puszczy Białowieskiej.
  - Jutro na zachodzie kraju będzie pochmurno i deszczowo, a na wschodzie pogodnie. Temperatura wyniesie od ośmiu
    do czternastu stopni. W górach możliwe są silne porywy wiatru.
  - Sprzedaż w trzecim kwartale wzrosła o sześć procent w porównaniu z ubiegłym rokiem. Najlepsze wyniki osiągnął
    dział mebli ogrodowych, natomiast eksport pozostał na tym samym poziomie.
  - Słuchawki grają czysto i są wygodne nawet po kilku godzinach. Bateria wystarcza mi na cały tydzień dojazdów
    do pracy. Jedyną wadą jest dość duże i śliskie etui.
  - Wakacje spędziliśmy nad jeziorem, w drewnianym domku bez internetu. Rano pływaliśmy kajakiem, po południu zbieraliśmy
    jagody, a wieczorami graliśmy w karty z sąsiadami przy ognisku.
Turkish:
  - Merhaba Elif Hanım, toplantı notlarını bugün akşama kadar gönderebilir misiniz? Lütfen bütçe tablosunu da ekleyin
    ve eksik bir şey varsa beni arayın. Şimdiden çok teşekkür ederim, iyi çalışmalar.
  - Değerli site sakinleri, yarın otopark temizlenecektir. Lütfen araçlarınızı sabah sekizden önce çıkarın ve girişin
    önüne park etmeyin. Sorularınız için yönetim ofisine uğrayın ya da görevliye haber verin.
  - Mercimeği yıkayın ve doğranmış soğanla birlikte tencereye alın. Üzerine sıcak su ekleyip yirmi dakika pişirin.
    Çorbayı blenderdan geçirin, tuzunu ayarlayın ve limonla birlikte sıcak olarak servis edin.
  - Hesabınıza yeni bir cihazdan giriş yapıldı. Bu işlemi siz yapmadıysanız hemen şifrenizi değiştirin. Doğrulama
    kodunuzu hiç kimseyle paylaşmayın ve şüpheli bir durumda müşteri hizmetlerimizi arayın.
  - Şehrin yeni metro hattı dün sabah hizmete açıldı. On bir istasyondan oluşan hat, havalimanı ile merkez arasındaki
    yolculuğu yarım saate indiriyor. İlk hafta seferler ücretsiz olacak.
  - Van Gölü, Türkiye'nin en büyük gölüdür. Suyu sodalı olduğu için gölde çok az canlı türü yaşar. İnci kefali her
    bahar yumurtlamak için akarsulara doğru göç eder.
  - Otel denize çok yakındı ve odalar tertemizdi. Kahvaltıda ev yapımı reçeller vardı. Akşamları biraz gürültü olsa
    da genel olarak çok güzel ve dinlendirici bir tatil geçirdik.
  - Bu yıl zeytin hasadı geçen yıla göre yüzde on beş arttı. Üreticiler, ilkbahar yağışlarının verimi olumlu etkilediğini,
    ancak işçilik maliyetlerinin de belirgin biçimde yükseldiğini söylüyor.
  - Siparişiniz bu sabah kargoya verildi. Pakette bir çift ayakkabı ve iki gömlek bulunuyor. Toplam tutar kredi
    kartınızdan tahsil edildi. Tahmini teslim tarihi önümüzdeki çarşamba günüdür.
  - Dedem her sabah aynı saatte iskeleye iner, martılara simit atardı. Vapur uzaklaşana kadar bekler, sonra hiçbir
    şey söylemeden kahveye gidip en köşedeki masada gazetesini okurdu.
Russian:
  - Добрый день, Ирина! Пришлите, пожалуйста, подписанный акт до пятницы. Проверьте реквизиты на второй странице
    и сообщите мне, если найдёте ошибку. Оригинал передайте с курьером на следующей неделе.
  - Уважаемые жильцы! В среду будет проводиться проверка счётчиков. Просим обеспечить доступ в квартиры с девяти
    до двух. Если вас не будет дома, позвоните диспетчеру и выберите другое время.
  - Перед первым включением зарядите устройство в течение трёх часов. Затем нажмите и удерживайте боковую кнопку.
    Выберите язык, подключитесь к сети и следуйте подсказкам на экране. Берегите прибор от влаги.
  - Подскажите, пожалуйста, куда съездить с детьми на выходные? Машины у нас нет, поэтому нужен вариант на электричке.
    Напишите, где были сами и что вам больше всего понравилось.
  - В областном центре после ремонта открылся планетарий. В нём установили новый проектор и оборудовали зал на двести
    мест. За первые выходные его посетили почти три тысячи человек.
  - Байкал является самым глубоким озером на планете. В него впадает более трёхсот рек, а вытекает только Ангара.
    Многие обитающие здесь виды животных больше нигде не встречаются.
  - Чайник работает уже полгода без нареканий. Вода закипает быстро, корпус почти не нагревается, запаха пластика
    не было с первого дня. Шнур, правда, мог бы быть и подлиннее.
  - Завтра в городе ожидается небольшой снег, днём около пяти градусов мороза. Ветер северный, умеренный. К выходным
    похолодает, а на дорогах местами сохранится гололедица, особенно в утренние часы.
  - За отчётный период завод выпустил на восемь процентов больше продукции, чем годом ранее. Доля брака снизилась
    вдвое благодаря новой линии, запущенной в феврале во втором цехе.
  - Поезд остановился на маленькой станции глубокой ночью. На пустой платформе горел один фонарь, и под ним стояла
    женщина с корзиной яблок, которая явно никого не ждала.
Arabic:
  - مرحباً يا سامر، أرجو أن ترسل لي التقرير الشهري قبل يوم الخميس. راجع الأرقام في الصفحة الأخيرة، وأخبرني إن كنت
    تحتاج إلى وقت إضافي. شكراً جزيلاً لك.
  - أولياء الأمور الكرام، تنظم المدرسة رحلة إلى المتحف يوم الاثنين. يرجى توقيع ورقة الموافقة وإعادتها غداً، ولا
    تنسوا تزويد أبنائكم بوجبة خفيفة وزجاجة ماء وقبعة للشمس.
  - اغسلي الأرز وانقعيه نصف ساعة. قلّبي البصل في الزيت حتى يذبل، ثم أضيفي الدجاج والبهارات والماء. اتركي القدر على
    نار هادئة، وزيّني الطبق باللوز قبل التقديم.
  - عزيزي العميل، تنتهي صلاحية بطاقتك في نهاية هذا الشهر. تفضل بزيارة أقرب فرع لاستلام البطاقة الجديدة، وأحضر معك
    هويتك الشخصية. لا تشارك رقمك السري مع أي شخص.
  - افتتحت البلدية أمس حديقة عامة جديدة في شرق المدينة، تضم ملاعب للأطفال ومساراً للدراجات. وقد استغرق إنشاؤها عاماً
    ونصف العام، وزُرعت فيها أكثر من ألف شجرة.
  - تقع مدينة البتراء في جنوب الأردن، وقد نحتها الأنباط في الصخر الوردي قبل أكثر من ألفي عام. وكانت محطة مهمة على
    طريق القوافل التجارية بين الجزيرة العربية والشام.
  - يكون الطقس غداً حاراً وجافاً في معظم المناطق، مع رياح نشطة مثيرة للغبار بعد الظهر. وتنخفض درجات الحرارة قليلاً
    على السواحل خلال ساعات الليل والصباح الباكر.
  - ارتفعت أرباح الشركة بنسبة تسعة في المئة خلال النصف الأول من العام، بفضل زيادة الصادرات وانخفاض تكاليف الشحن.
    ومن المقرر افتتاح مصنع ثانٍ في الربيع المقبل.
  - كان المطعم هادئاً ونظيفاً، والخدمة سريعة رغم كثرة الزبائن. أعجبني السمك المشوي كثيراً، أما الحلويات فكانت عادية.
    الأسعار معقولة مقارنة بالمطاعم الأخرى في الحي نفسه تقريباً.
  - جلس الصياد العجوز أمام قاربه يصلح الشباك كما يفعل كل مساء. كان البحر ساكناً على غير عادته، وكانت أضواء القرية
    تشتعل واحداً بعد الآخر خلف ظهره.
Hindi:
  - नमस्ते अनिल जी, कृपया कल शाम तक बिक्री की रिपोर्ट भेज दीजिए। पिछले महीने के आँकड़े भी जोड़ दें और कोई दिक्कत
    हो तो मुझे फ़ोन कर लें। धन्यवाद।
  - सभी यात्रियों से अनुरोध है कि अपने सामान का ध्यान रखें और पीली रेखा के पीछे खड़े रहें। चलती गाड़ी में न चढ़ें
    और कोई लावारिस वस्तु दिखे तो कर्मचारियों को बताएँ।
  - कड़ाही में तेल गरम करें और जीरा डालें। फिर कटे हुए आलू, हल्दी और नमक मिलाएँ। ढककर दस मिनट धीमी आँच पर पकाएँ
    और हरे धनिये से सजाकर परोसें।
  - दोस्तो, मेरे फ़ोन की बैटरी बहुत जल्दी खत्म हो जाती है। क्या किसी के साथ ऐसा हुआ है? कृपया बताइए कि बैटरी बदलवाना
    ठीक रहेगा या नया फ़ोन लेना।
  - शहर में सोमवार को नए अस्पताल का उद्घाटन हुआ। इसमें तीन सौ बिस्तर हैं और आसपास के चालीस गाँवों के लोगों को अब
    इलाज के लिए दूर नहीं जाना पड़ेगा।
  - सुंदरबन दुनिया का सबसे बड़ा मैंग्रोव वन है, जो भारत और बांग्लादेश में फैला हुआ है। यह बाघों, मगरमच्छों और पक्षियों
    की अनेक प्रजातियों का घर माना जाता है।
  - इस साल मानसून समय से एक सप्ताह पहले पहुँचा। अच्छी बारिश के कारण धान की बुआई बढ़ी है और ज़िले के अधिकतर तालाब
    जुलाई में ही भर गए हैं।
  - आपके खाते में बारह मार्च को पाँच हज़ार रुपये जमा हुए हैं। यह राशि बिजली विभाग से वापसी के रूप में आई है। इस
    लेनदेन पर कोई शुल्क नहीं लगा।
  - फ़िल्म की कहानी साधारण है, लेकिन कलाकारों का अभिनय शानदार है। गाने लंबे समय तक याद रहते हैं। दूसरा भाग थोड़ा
    धीमा लगा, फिर भी पूरे परिवार को मज़ा आया।
  - गर्मियों की छुट्टियों में हम नानी के गाँव जाते थे। दोपहर भर आम के पेड़ के नीचे खेलते और रात को छत पर लेटकर तारे
    गिनते हुए सो जाते थे।
Chinese:
  - 王经理，您好！请在周五之前把修改后的合同发给我，并确认一下付款日期。如果对第三条还有疑问，请直接给我打电话。谢谢您的配合。
  - 各位住户：本周六上午小区将停电检修。请提前给手机充电，关闭家中电器，不要乘坐电梯。家中如有老人需要帮助，请联系物业服务中心。
  - 先把鸡蛋打散，加少许盐。锅里放油烧热，倒入蛋液炒熟后盛出。再放入西红柿炒出汁，加一点糖，最后把鸡蛋倒回锅里，撒上葱花即可。
  - 请问大家，第一次去成都玩四天够不够？我们带着一个六岁的孩子，不想太累。去过的朋友麻烦推荐一下住在哪个区比较方便，先谢谢了。
  - 本市第三座跨江大桥昨天正式通车。大桥全长四点二公里，建设历时三年。通车后，两岸之间的车程由原来的五十分钟缩短到十五分钟。
  - 银杏是一种古老的落叶乔木，叶片呈扇形，秋季变为金黄色。它生长缓慢，寿命很长，对空气污染的耐受力强，因此常被用作城市行道树。
  - 您购买的书桌已于今天上午从仓库发出，共两个包裹，总重二十三公斤。订单金额为六百八十元，已在线支付，预计后天下午送达。
  - 这台洗衣机用了三个月，声音很小，晚上洗衣服也不影响孩子睡觉。容量够一家四口用，就是烘干时间有点长，总体来说比较满意。
  - 公司上半年营业收入同比增长百分之十二，主要来自海外市场。研发投入继续增加，员工总数达到一千八百人，新工厂预计年底投产。
  - 雨停了以后，老周把修鞋的摊子重新摆到巷口。石板路上还积着水，放学的孩子一个接一个地跳过去，谁也没有注意到他换了一顶新帽子。
Japanese:
  - 佐藤様、いつもお世話になっております。お手数ですが、見積書を今週金曜日までにお送りください。納期に変更がある場合は、あわせてお知らせいただけますでしょうか。
  - 先ほどのメールは誤りでしたので、破棄してください。正しい集合時間は午前九時です。当日は学生証を持参し、遅れる場合は必ず担当者に連絡してください。
  - お手入れの前に、必ず電源プラグを抜いてください。フィルターを取り外して水で洗い、よく乾かしてから元に戻します。本体には直接水をかけないでください。
  - 最近ベランダでミニトマトを育て始めたのですが、花が咲いても実がなりません。原因は何でしょうか。詳しい方がいらっしゃいましたら、ぜひ教えてください。
  - 市立動物園で先月生まれたレッサーパンダの赤ちゃんが、きのう初めて公開された。開園前から約五百人が列を作り、園は入場を一時制限した。
  - 琵琶湖は滋賀県にある日本最大の湖である。およそ四百万年の歴史を持つ古代湖で、固有種が多く、近畿地方の重要な水源となっている。
  - あすの関東地方は高気圧に覆われ、おおむね晴れる見込みです。最高気温は十八度前後で、朝晩は冷え込むでしょう。週末は雨の予報となっています。
  - 駅から歩いて五分の静かな旅館でした。部屋は少し古いものの掃除が行き届いていて、夕食の魚料理と露天風呂からの眺めがとても良かったです。
  - 本日の会議では、新製品の発売を十月に延期することが決まった。部品の調達が遅れているためで、価格と販売目標については変更しない。
  - 祖父の時計は毎日三分ずつ遅れた。それでも祖父は修理に出そうとせず、朝のラジオの時報に合わせて、うれしそうに針を直すのだった。
